"""`wait`, `ls` and the dashboard, with 50 tasks that have all done some work."""

import time
from pathlib import Path

import pexpect
from harness import load

TASKS = 50
EMPTY_APP = """\
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self): yield Static("t-1 idle")
Empty().run()
"""
WORK = "echo $CLAUDE_SAFE_TASK >$CLAUDE_SAFE_TASK; git add .; git commit -qm work"
# It notes the time, on the clock that it shares with the host.
ASK = "sleep 1.$((RANDOM % 9)); date +%s.%N >asked; echo waiting 'Shall''-I?' >$CLAUDE_SAFE_STATE; read x"


def supervision(machine, rounds, peer):
    machine.use_repo("supervised", 500)
    (machine.home / "empty.py").write_text(EMPTY_APP)
    machine.sh(f"claude-safe new t '{WORK}' -a shell --count {TASKS}; claude-safe wait $(seq -f t-%g {TASKS}); sleep 5")
    for _ in range(rounds):
        machine.time_to_text("The dashboard's first frame", "ours", "exec claude-safe dash", "idle")
        machine.time_to_text("The dashboard's first frame", "an empty Textual app", "exec python ~/empty.py", "idle")
    loads = {"none does": "", "one computes without end": "while :; do :; done", "ours": "yes"}
    for column, script in [*loads.items()] * rounds:
        machine.sh(script and f"claude-safe send t-2 '{script}'")
        time.sleep(3)
        for row, command in {"`ls`": "ls", "`peek`": "peek t-3", "`exec`": "exec t-3 -- true"}.items():
            machine.time(f"{row}, while another task prints without end", column, f"claude-safe {command}")
        machine.sh("claude-safe send t-2 --key C-c")

    dash, asked = machine.spawn("exec claude-safe dash"), Path(machine.sh("claude-safe path t-1"), "asked")
    delays = {"`wait`": [], "the dashboard": []}
    for _ in range(rounds):
        for name, times in delays.items():
            machine.sh('claude-safe send t-1 "$ASK"', env={"ASK": ASK})
            machine.sh("claude-safe wait t-1") if name == "`wait`" else dash.expect_exact("Shall-I?")
            times.append((time.time() - float(asked.read_text())) * 1000)
            machine.sh("claude-safe send t-1 ok; claude-safe wait t-1")
            dash.expect(pexpect.TIMEOUT, timeout=0.5)
            dash.expect(r"(?s).*")
    for name, times in delays.items():
        machine.notes.append(
            f"A change reaches {name} in {sorted(times)[rounds // 2]:.0f} ms, at worst {max(times):.0f}."
        )
    share, _ = load([dash.pid], meanwhile=lambda seconds: dash.expect(pexpect.TIMEOUT, timeout=seconds))
    machine.notes.append(f"With {TASKS} idle tasks, the dashboard takes {share:.1%} of a core.")
    dash.close(force=True)
