"""A scratch machine to time commands on, and the table of results."""

import os
import statistics
import subprocess
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import pexpect

from claude_safe.guest import processes

IMAGE = "claude-safe-bench"
READY = "stand-in-ready"
STAND_IN = f"#!/bin/sh\necho {READY}\nexec sleep 1000\n"


def _ms(time):
    return f"{time:.{0 if time >= 10 else 2}f} ms"


def load(pids, seconds=20, meanwhile=time.sleep):
    """The share of a core that these processes and their children take, and their memory in MiB."""

    def used():
        return sum(stat.seconds + stat.children_seconds for stat in map(processes.stat, pids))

    before = used()
    meanwhile(seconds)
    return (used() - before) / seconds, sum(processes.stat(pid).memory for pid in pids) >> 20


class Machine:
    def __init__(self, home: Path):
        self.home = home
        self.times = defaultdict(list)
        self.notes = []
        self.env = {
            "HOME": str(home),
            "PATH": os.environ["PATH"],
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "DOCKER_HOST": os.environ["LAB_DOCKER"],
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_SAFE_IMAGE": IMAGE,
        }
        (home / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n")
        (home / "image").mkdir()
        (home / "image/claude").write_text(STAND_IN)
        (home / "image/claude").chmod(0o755)
        (home / "image/Dockerfile").write_text("FROM claude-safe-test\nCOPY claude /usr/local/bin/\n")
        self.cwd = home
        self.sh(f"DOCKER_BUILDKIT=0 docker build -qt {IMAGE} image")

    def use_repo(self, name: str, files: int, refs: int = 0):
        self.cwd = self.home / name
        for number in range(files):
            path = self.cwd / f"src/{number // 1000}/{number // 25}/file{number}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"line {number}\n" * 100)
        self.sh("git init -qb main && git add . && git commit -qm first")
        commit = "commit refs/heads/old/{0}\ncommitter B <b@example.com> {0} +0000\ndata 0\nfrom main\n\n"
        self.sh("git fast-import --quiet && git gc -q", "".join(map(commit.format, range(refs))))

    def sh(self, script: str, stdin: str = "", env: dict | None = None) -> str:
        options = {"cwd": self.cwd, "env": self.env | (env or {}), "capture_output": True, "text": True}
        done = subprocess.run(["sh", "-ec", script], input=stdin, **options)
        if done.returncode:
            raise SystemExit(f"{script}\n{done.stdout}{done.stderr}")
        return done.stdout.strip()

    @contextmanager
    def timing(self, row: str, column: str):
        time.sleep(0.3)  # for what the last command left running
        start = time.perf_counter()
        yield
        self.times[row, column].append((time.perf_counter() - start) * 1000)

    def time(self, row: str, column: str, script: str, **options):
        with self.timing(row, column):
            self.sh(script, **options)

    def spawn(self, script: str, env: dict | None = None):
        child = pexpect.spawn("sh", ["-ec", script], cwd=self.cwd, env=self.env | (env or {}), timeout=120)
        child.delayafterread = None
        return child

    def time_to_text(self, row: str, column: str, script: str, text: str, env: dict | None = None, keys="\x11"):
        """From Enter until the text is on a pty. The keys then end the program."""
        with self.timing(row, column):
            child = self.spawn(script, env)
            child.expect_exact(text)
        child.send(keys)
        child.expect(pexpect.EOF)
        child.close()

    def time_to_screen(self, row: str, column: str, script: str, env: dict | None = None):
        """Until the stand-in agent's first words."""
        self.time_to_text(row, column, script, READY, env, keys="\x02d")

    def remove_containers(self):
        self.sh(f"docker ps -aq --filter ancestor={IMAGE} | xargs -r docker rm -f")

    def note_service_load(self, tasks: str):
        share, memory = load(self.sh("pgrep -f '[c]laude_safe.service.* '$HOME/.local").split())
        self.notes.append(f"With {tasks} the service took {memory} MiB and {share:.1%} of a core.")

    def report(self):
        """Medians, as a Markdown table. Each row's first run warms the caches and is dropped."""
        medians = {key: statistics.median(times[1:] or times) for key, times in self.times.items()}
        print("| What | claude-safe | Compared with | Its time | Ratio |\n|---|--:|---|--:|--:|")
        for (row, column), theirs in medians.items():
            if column != "ours":
                ours = medians[row, "ours"]
                print(f"| {row} | {_ms(ours)} | {column} | {_ms(theirs)} | {ours / theirs:.2f} |")
        print("", *self.notes, sep="\n")
