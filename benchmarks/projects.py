"""From `new` to a passing test, in projects with real dependencies. Neither side downloads: both read a local copy."""

import json
import os
import time

from claude_safe.system import write_files

PROJECTS = f"{os.environ['LAB']}/projects"
TESTS = {
    "python": {"test_app.py": "import django, pandas\n\ndef test_it():\n    assert pandas.Series([1]).sum() == 1\n"},
    "node": {"app.test.js": 'test("it", () => expect(require("express")()).toBeDefined());\n'},
}
RUN = {"python": ".venv/bin/pytest -q", "node": "npx jest"}
BY_HAND = {
    "python": f"python3 -m venv .venv; .venv/bin/pip install -q --no-index -f {PROJECTS}/wheels -r requirements.txt",
    "node": f"npm ci --offline --no-audit --cache {PROJECTS}/npm",
}
CONFIG = f"""
share.writable = ["{PROJECTS}"]
[env.set]
UV_OFFLINE = "1"
UV_FIND_LINKS = "{PROJECTS}/wheels"
npm_config_offline = "true"
npm_config_cache = "{PROJECTS}/npm"
npm_config_registry = "{os.environ["LAB_NPM"]}"
"""


def projects(machine, rounds, peer):
    env = {"CLAUDE_SAFE_IMAGE": "", "XDG_CONFIG_HOME": f"{machine.home}/projects-config"}
    write_files(machine.home, {"projects-config/claude-safe/config.toml": CONFIG})
    image = next(one for one in json.loads(machine.sh("claude-safe image ls --json", env=env)) if one["is_current"])
    machine.notes.append(f"The default image takes {image['size'] / 1e6:,.0f} MB.")
    for kind, files in TESTS.items():
        write_files(machine.home / kind, files)
        machine.sh(f"cp {PROJECTS}/{kind}/*.* ~/{kind}")
        machine.use_repo(kind, 100)
        row = f"A later task's first passing test, {kind}"
        for number in range(min(rounds, 4)):
            with machine.timing(row, "ours"):
                machine.sh(f"claude-safe new t -d -a shell '{RUN[kind]} && touch ~/passed'", env=env)
                home = next(machine.home.glob(f".local/share/claude-safe/tasks/{kind}-*/home"))
                deadline = time.monotonic() + 40
                while not (home / "passed").exists():
                    assert time.monotonic() < deadline, (home / ".claude-safe/setup.log").read_text()
                    time.sleep(0.01)
            disk = machine.sh(f"du -sm {home.parent}").split()[0]
            machine.sh("claude-safe rm t --force", env=env)
            mounts = f"-v ~/{kind}{number}:/work -w /work -v {PROJECTS}:{PROJECTS} -e HOME=/tmp -u $(id -u)"
            script = f"docker run --rm {mounts} {image['tag']} sh -ec '{BY_HAND[kind]}; {RUN[kind]}'"
            machine.time(row, "by hand", f"git worktree add -q ~/{kind}{number}; {script}")
        machine.notes.append(f"Each {kind} task takes {disk} MB.")
