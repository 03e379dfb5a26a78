"""Starting, listing and stopping tasks."""

from harness import IMAGE

PEER = "the shell tool"
# The same image, and none of its update checks or downloads.
PEER_SETUP = f"""
    mkdir -p ~/.config/claude-safe/repo/.git ~/.claude; echo {{}} >~/.claude.json
    printf 'CLAUDE_SAFE_%s\\n' TEMPLATE={IMAGE} BUILD_INTERVAL=-1 VERSION_CHECK=false >~/.config/claude-safe/config"""
BARE_APP = """\
import typer
app = typer.Typer(rich_markup_mode=None)
@app.command()
def start(name: str): ...
@app.command()
def stop(name: str): ...
app(prog_name="claude-safe")
"""


def new_by_hand(name):
    return f"""
        git worktree add -q -b {name} ~/{name}
        docker run -d --init --name {name} -v ~/{name}:/work -w /work {IMAGE} sleep infinity
        docker exec -it {name} tmux new claude"""


def lifecycle(machine, rounds, peer):
    machine.use_repo("small", 500)
    machine.sh("claude-safe new first -d")
    machine.sh(PEER_SETUP)
    for number in range(rounds):
        hand, theirs = f"bench-hand{number}", f"peer{number}"
        machine.time_to_screen("`new`", "ours", f"claude-safe new t{number}")
        machine.time_to_screen("`new`", "by hand", new_by_hand(hand))
        machine.time_to_screen("`start`, running", "ours", f"claude-safe start t{number}")
        machine.time_to_screen("`start`, running", "by hand", f"docker exec -it {hand} tmux attach")
        machine.time("`stop`", "ours", f"claude-safe stop t{number}")
        machine.time("`stop`", "by hand", f"docker stop {hand}")
        machine.time_to_screen("`start`, stopped", "ours", f"claude-safe start t{number}")
        machine.time_to_screen(
            "`start`, stopped", "by hand", f"docker start {hand}; docker exec -it {hand} tmux new claude"
        )
        machine.time("`rm`", "ours", f"claude-safe rm t{number}")
        machine.time("`rm`", "by hand", f"docker rm -f {hand}; git worktree remove ~/{hand}; git branch -D {hand}")
        if peer:
            machine.time_to_screen("`new`", PEER, f"{peer} new {theirs}")
            machine.time_to_screen("`start`, running", PEER, f"{peer} start {theirs}")
            machine.time("`ls`, one task", PEER, f"{peer} ls")
            machine.time("`stop`", PEER, f"{peer} stop {theirs}")
            machine.time_to_screen("`start`, stopped", PEER, f"{peer} start {theirs}")
            machine.time("`rm`", PEER, f"{peer} rm {theirs}", stdin="y\n")
        machine.time("`ls`, one task", "ours", "claude-safe ls")
    machine.sh("claude-safe rm first")


def cold_start(machine, rounds, peer):
    machine.use_repo("cold", 500)
    for number in range(rounds):
        machine.sh("while pgrep -f '[s]ervice.keeper '$HOME >/dev/null; do sleep 0.2; done")
        machine.time_to_screen("`new`, starting the service", "ours", f"claude-safe new t{number}")
        machine.time_to_screen("`new`, starting the service", "by hand", new_by_hand(f"bench-cold{number}"))
        machine.sh(f"claude-safe rm t{number}; docker rm -f bench-cold{number}")


def many_tasks(machine, rounds, peer):
    machine.use_repo("many", 500)
    for column, script in (("one task", "1"), ("ours", "$(seq 2 20)")):
        machine.sh(f"for n in {script}; do claude-safe new t$n -d; done")
        for _ in range(rounds * 2):
            machine.time("`ls`, 20 tasks", column, "claude-safe ls")
    machine.sh("claude-safe rm $(seq -f t%g 20)")
    if peer:
        machine.sh(PEER_SETUP)
        for number in range(20):
            machine.time_to_screen("", "ours", f"{peer} new peer{number}")
        for _ in range(rounds):
            machine.time("`ls`, 20 tasks", PEER, f"{peer} ls")
        machine.remove_containers()


def runtimes(machine, rounds, peer):
    machine.use_repo("wrapped", 500)
    env = {"CLAUDE_SAFE_RUNTIME": "bubblewrap", "CLAUDE_SAFE_IMAGE": "", "CLAUDE_SAFE_BUBBLEWRAP_TOOLCHAINS": "~/image"}
    env["PATH"] = f"{machine.home}/image:{machine.env['PATH']}"
    machine.sh(f"{PEER_SETUP}; claude-safe new first -d", env=env)
    for number in range(rounds):
        machine.time_to_screen("`new` on bubblewrap", "ours", f"claude-safe new t{number}", env)
        machine.time_to_screen("`new` on bubblewrap", "Docker by hand", new_by_hand(f"bench-wrap{number}"))
        machine.time_to_screen("`new` over the tunnel", "ours", f"CLAUDE_SAFE_TUNNEL=1 claude-safe new u{number}")
        machine.time_to_screen("`new` over the tunnel", "by hand", new_by_hand(f"bench-tunnel{number}"))
        if peer:
            machine.time_to_screen("`new` on bubblewrap", PEER, f"{peer} new peer{number}")
        machine.sh(f"claude-safe rm t{number} u{number}; docker rm -f bench-wrap{number} bench-tunnel{number}")


def upkeep(machine, rounds, peer):
    machine.use_repo("upkeep", 500)
    (machine.home / "bare.py").write_text(BARE_APP)
    machine.sh("claude-safe new first -d")
    completing = "COMP_WORDS='x start f' COMP_CWORD=2 _CLAUDE_SAFE_COMPLETE=complete_bash"
    for number in range(rounds):
        for row, template in (("`--help`", "{} --help"), ("completing a task's name", completing + " {}")):
            machine.time(row, "ours", template.format("claude-safe"))
            machine.time(row, "a bare Typer app", template.format("python ~/bare.py"))
        machine.time("`doctor`", "ours", "claude-safe doctor")
        machine.time_to_screen("`doctor`", "one `new`", f"claude-safe new t{number}")
        machine.sh(f"claude-safe rm t{number}")
