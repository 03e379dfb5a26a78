"""The real agents, against the tests' mock of their APIs."""

import os
import sys
import time

from launch import new_by_hand

from claude_safe.sandbox.door import Door
from claude_safe.system import write_files

sys.path.append("tests")
from support.model import Model

FORGET = "tmux kill-server; sleep 1; cd; rm -rf .bun .cache .claude* .codex .copilot .pi /tmp/jiti*"


def first_request(machine, rounds, peer):
    """The agent's own start is timed in the sandbox that is already running, with its home emptied."""
    machine.use_repo("agents", 500)
    machine.sh("claude-safe new first -d")
    lab, model = os.environ["LAB"], Model()
    env = {"CLAUDE_SAFE_IMAGE": "claude-safe-test", "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": f"{lab}/wheels"}
    env |= {
        "npm_config_offline": "true",
        "npm_config_cache": f"{lab}/npm",
        "npm_config_registry": os.environ["LAB_NPM"],
    }
    env |= {"OPENAI_API_KEY": "dummy", "COPILOT_PROVIDER_API_KEY": "dummy", "COPILOT_MODEL": "mock"}
    env |= dict.fromkeys(("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "COPILOT_PROVIDER_BASE_URL"), model.url)

    def await_request():
        while not model.turns():
            time.sleep(0.002)

    for agent in ("claude", "codex", "copilot", "pi"):
        row, column = f"`new` to {agent}'s first request", "by hand, plus its own start"
        for number in range(min(rounds, 6)):
            model.requests.clear()
            with machine.timing(row, "ours"):
                machine.sh(f"claude-safe new t -d -a {agent} hello", env=env)
                await_request()
            door = Door(max(machine.home.glob(".local/share/claude-safe/run/*/door"), key=os.path.getmtime))
            door.run(["sh", "-c", FORGET])
            model.requests.clear()
            with machine.timing(row, column):
                door.run(["tmux", "new", "-d", f"sh /claude-safe/in/agents/{agent}/start.sh"])
                await_request()
            machine.sh("claude-safe rm t --force; claude-safe prune --force")
            machine.time_to_screen(row, column, new_by_hand(f"bench-{agent}{number}"))
            machine.times[row, column][-2:] = [sum(machine.times[row, column][-2:])]
            machine.sh(f"docker rm -f bench-{agent}{number}")


def many_skills(machine, rounds, peer):
    machine.use_repo("skills", 500)
    machine.sh("claude-safe new first -d")
    places = [f"{kind}{n // 10}/file{n}.md" for n in range(1000) for kind in ("skills/s", "plugins/cache/p")]
    write_files(machine.home / "rich", dict.fromkeys(places, "Some text.\n" * 200))
    # Each has a data directory of its own, so that the mirror of one stays warm while the other runs.
    rich = {"CLAUDE_CONFIG_DIR": f"{machine.home}/rich", "CLAUDE_SAFE_DATA_DIR": f"{machine.home}/rich-data"}
    machine.sh("claude-safe new rich-first -d", env=rich)
    for number in range(rounds * 2):
        machine.time_to_screen("`new` with 2,000 skill files", "ours", f"claude-safe new r{number}", rich)
        machine.sh(f"claude-safe rm r{number}", env=rich)
        machine.time_to_screen("`new` with 2,000 skill files", "with none", f"claude-safe new t{number}")
        machine.sh(f"claude-safe rm t{number}")
    machine.sh("claude-safe stop --all", env=rich)
