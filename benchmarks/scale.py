"""Time and memory at a large size, and at ten times that."""

import json
import sys
import time

PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1], shell=True, check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"""


def scale(machine, rounds, peer):
    env, rows = {"CLAUDE_SAFE_AGENT": "shell", "PEAK": PEAK}, {}

    def measure(row, script):
        began = time.perf_counter()
        memory = machine.sh(f"{sys.executable} -Sc \"$PEAK\" '{script}'", env=env)
        rows.setdefault(row, []).append(f"{(time.perf_counter() - began) * 1000:.0f} ms, {memory} MiB")

    for factor in (1, 10):
        machine.use_repo(f"scale{factor}", 500, refs=5000 * factor)
        (machine.home / "prompt").write_text("# a line of the prompt\n" * 17_000 * factor)
        machine.sh("claude-safe new first -d", env=env)
        measure("`new`: 5,000 refs, a prompt of 400 KB", "claude-safe new t -d --prompt-file ~/prompt")
        work = f"for n in $(seq {500 * factor}); do seq $n $((n+199)) >f$n; done; git add .; git commit -qm work"
        machine.sh(f"claude-safe exec t -- sh -c '{work}'; sleep 2")
        measure("`ls`: 5,000 refs", "claude-safe ls")
        measure("`diff`: 100,000 lines in 500 files", "claude-safe diff t")
        measure("`merge` of that", "claude-safe merge t --squash")
        machine.sh(f"claude-safe send t 'seq {4500 * factor}'; claude-safe wait t")
        measure("`peek`: 4,500 lines", f"claude-safe peek t --lines {4500 * factor}")
        entry = json.dumps({"time": 0, "task": "t", "host": "example.com", "port": 443, "verdict": "allowed"})
        log = machine.sh("echo $(claude-safe path t)/../../net.log")
        machine.sh(f"cat >{log}", f"{entry}\n" * 2000 * factor)
        measure("`net log`: 2,000 connections", "claude-safe net log t")
        measure("`rm`: 5,000 refs", "claude-safe rm t")
    machine.notes += ["", "| What | At that size | At ten times |", "|---|--:|--:|"]
    machine.notes += [f"| {row} | {' | '.join(cells)} |" for row, cells in rows.items()]
