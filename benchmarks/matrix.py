"""Every command, on each runtime, as tasks and files grow."""

import os
import statistics
import time
from collections import defaultdict

from support import runtimes

SIZES = ((1, 500), (20, 500), (50, 500), (1, 50_000))  # tasks, and files
ROUNDS = 3
EDIT = "echo $$ >new$$.txt; git add .; git commit -qm new; echo more >>src/0/0/file1.txt"
# In an order in which each prepares the next. Those without a label are not timed.
STEPS = [
    ("new", "new t -d"),
    ("", f"exec t -- sh -c '{EDIT}'"),
    *((command.partition(" ")[0], command) for command in ("ls", "path t", "start t -d", "exec t -- true")),
    *((command.partition(" ")[0], command) for command in ("peek t", "send t true", "wait t", "diff t", "sync t")),
    ("shell", "shell t"),
    ("open", "open t"),
    ("dash", "dash"),
    ("pr", "pr t"),
    ("", f"exec t -- sh -c '{EDIT}'"),
    ("merge", "merge t --squash"),
    ("undo", "undo"),
    ("port", "port t 3000"),
    ("net log", "net log"),
    ("net allow", "net allow 93.184.216.200 --task t"),
    ("net deny", "net deny 93.184.216.201 --task t"),
    ("stop", "stop t"),
    ("start, stopped", "start t -d"),
    ("rm", "rm t --force"),
    ("restore", "restore t"),
    ("", "rm t --force"),
    ("config", "config"),
    ("auth status", "auth status"),
    ("auth add", "auth add TOKEN <~/token"),
    ("auth remove", "auth remove TOKEN"),
    ("trust", "trust --list"),
    ("image ls", "image ls"),
    ("image build", "image build"),
    ("update", "update claude"),
    ("install", "install --yes"),
    ("shims install", "shims install"),
    ("shims uninstall", "shims uninstall"),
    ("doctor", "doctor"),
    ("prune", "prune --dry-run"),
]
# `open` starts no editor and `pr` asks no forge. The agent is at its latest version, and the image is built.
SURROUNDINGS = {
    "VISUAL": "true",
    "SHELL": "/bin/bash",
    "PIP_NO_INDEX": "1",
    "PIP_FIND_LINKS": f"{os.environ['LAB']}/wheels",
}
SURROUNDINGS |= {"CLAUDE_SAFE_IMAGE": "", "CLAUDE_SAFE_AGENT": "shell"}


def matrix(machine, rounds, peer):
    """Root measures the remote runtimes, and anyone else those on this machine."""
    names = ("docker", "podman", "bubblewrap") if os.getuid() else runtimes.FAR[:2]
    tables = {size: defaultdict(dict) for size in SIZES}
    for files in {files for _, files in SIZES}:
        machine.use_repo(f"matrix{files}", files)
        machine.sh(f"git clone -q --bare . ~/origin{files}; git remote add origin ~/origin{files}")
    machine.sh("echo dummy >~/token; mkdir -p ~/bin; ln -sf /bin/true ~/bin/gh")
    with runtimes.Engines() as engines:
        for name in names:
            env = {**SURROUNDINGS, **engines.settings_for(name)}
            env["PATH"] = f"{machine.home}/bin:{env.get('PATH', machine.env['PATH'])}"
            for label, size, taken in measure(machine, env | {"CLAUDE_SAFE_DATA_DIR": f"{machine.home}/{name}"}):
                tables[size][label][name] = taken
    for (tasks, files), rows in tables.items():
        machine.notes += [
            "",
            f"| {tasks} tasks, {files:,} files | {' | '.join(names)} |",
            "|---|" + "--:|" * len(names),
        ]
        machine.notes += [
            f"| `{label}` | {' | '.join(f'{ms:.0f}' for ms in row.values())} |" for label, row in rows.items()
        ]


def measure(machine, env):
    others = 0
    for tasks, files in SIZES:
        if tasks <= others:
            machine.sh("claude-safe rm -f $(git for-each-ref --format='%(refname:short)' 'refs/heads/other*')", env=env)
        machine.cwd, others = machine.home / f"matrix{files}", min(others, tasks - 1)
        if tasks - 1 > others:
            machine.sh(
                f"claude-safe new other{tasks} 'echo $$ >$CLAUDE_SAFE_TASK' --count {tasks - 1 - others}", env=env
            )
        others, times = tasks - 1, defaultdict(list)
        for label, command in STEPS * ROUNDS:
            if label == "open" and os.getuid() == 0:  # a copy has no files here
                continue
            machine.sh("git push -q origin :refs/heads/t") if label == "pr" else time.sleep(0.1)
            began = time.perf_counter()
            machine.sh(f"claude-safe {command}", env=env)
            times[label].append((time.perf_counter() - began) * 1000)
        yield from ((label, (tasks, files), statistics.median(taken)) for label, taken in times.items() if label)
