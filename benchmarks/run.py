"""Times claude-safe beside the same steps by hand, interleaved. docs/benchmarks.md gives the method."""

import argparse
import tempfile
import time
from pathlib import Path

from harness import IMAGE, Machine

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
        machine.sh(f"claude-safe start t{number} -d; docker start {hand}")
        machine.time("`rm`", "ours", f"claude-safe rm t{number}")
        machine.time("`rm`", "by hand", f"docker rm -f {hand}; git worktree remove ~/{hand}; git branch -D {hand}")
        if peer:
            machine.time_to_screen("`new`", PEER, f"{peer} new {theirs}")
            machine.time_to_screen("`start`, running", PEER, f"{peer} start {theirs}")
            machine.time("`ls`, one task", PEER, f"{peer} ls")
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


def bubblewrap(machine, rounds, peer):
    machine.use_repo("wrapped", 500)
    env = {"CLAUDE_SAFE_RUNTIME": "bubblewrap", "CLAUDE_SAFE_IMAGE": "", "CLAUDE_SAFE_BUBBLEWRAP_TOOLCHAINS": "~/image"}
    env["PATH"] = f"{machine.home}/image:{machine.env['PATH']}"
    machine.sh("claude-safe new first -d", env=env)
    for number in range(rounds):
        machine.time_to_screen("`new` on bubblewrap", "ours", f"claude-safe new t{number}", env)
        machine.time_to_screen("`new` on bubblewrap", "Docker by hand", new_by_hand(f"bench-wrap{number}"))
        machine.time_to_screen("`new` over the tunnel", "ours", f"CLAUDE_SAFE_TUNNEL=1 claude-safe new u{number}")
        machine.time_to_screen("`new` over the tunnel", "by hand", new_by_hand(f"bench-tunnel{number}"))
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


def landing(machine, rounds, files, refs):
    size = f"{files:,} files"
    machine.use_repo("empty" + str(files), 1)
    empty = machine.cwd
    machine.use_repo(f"landing{files}", files, refs)
    for number in range(rounds):
        hand, work = f"~/hand{files}-{number}", "echo {0} >{0}; git add {0}; git commit -qm work; echo {0} >>{0}"
        machine.time(f"`new`, {size}", "ours", f"claude-safe new t{number} -d")
        by_hand = f"git worktree add -q {hand}; cd {empty}; claude-safe new t{number} -d"
        machine.time(f"`new`, {size}", "`git worktree add` and an empty task", by_hand)
        time.sleep(1)  # git reads every file that is as new as the index
        machine.sh(f"claude-safe exec t{number} -- sh -c '{work.format(f'ours{number}')}'")
        machine.sh(f"cd {hand}; {work.format(f'hand{number}')}")
        machine.time(f"`diff`, {size}", "ours", f"claude-safe diff t{number}")
        machine.time(f"`diff`, {size}", "by hand", f"cd {hand}; git add -A; git diff --cached --merge-base main")
        machine.time(f"`merge --squash`, {size}", "ours", f"claude-safe merge t{number} --squash")
        by_hand = (
            f"git -C {hand} add -A; git -C {hand} commit -qm last; git merge --squash {hand[2:]}; git commit -qm x"
        )
        machine.time(f"`merge --squash`, {size}", "by hand", by_hand)
        machine.time(f"`rm`, {size}", "ours", f"claude-safe rm t{number}")
        machine.time(f"`rm`, {size}", "`git worktree remove`", f"git worktree remove {hand}")
        machine.sh(f"cd {empty}; claude-safe rm t{number}; claude-safe prune")


def small_repo(machine, rounds, peer):
    landing(machine, rounds, 500, 0)


def large_repo(machine, rounds, peer):
    landing(machine, min(rounds, 4), 50_000, 5_000)


def large_commit(machine, rounds, peer):
    machine.use_repo("heavy", 1)
    machine.sh("claude-safe new t -d")
    commit = (
        "for n in 1 2 3 4; do head -c 256M /dev/urandom >$n; done; git -c core.compression=0 add .; git commit -qm big"
    )
    # Detached, so that the commit crosses in the command that is measured.
    machine.sh(f"claude-safe exec t -- sh -c 'git switch -q --detach; {commit}'")
    measure = (
        "import os, resource as r; os.system('claude-safe diff t --name-only >&2'); print(r.getrusage(-1).ru_maxrss)"
    )
    start = time.perf_counter()
    peak = int(machine.sh(f'python -c "{measure}"')) >> 10
    machine.notes.append(
        f"A 1 GiB commit crossed in {time.perf_counter() - start:.0f} s; the host's largest process took {peak} MiB."
    )
    machine.sh("claude-safe rm t --force; claude-safe prune --force")


SUITES = {
    suite.__name__: suite
    for suite in (lifecycle, cold_start, many_tasks, bubblewrap, upkeep, small_repo, large_repo, large_commit)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(SUITES), help=", ".join(SUITES))
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--peer", help="the path of the shell tool fastbytes/claude-safe")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        machine = Machine(Path(home))
        try:
            for name in args.suites:
                SUITES[name](machine, args.rounds, args.peer)
        finally:
            machine.sh(f"claude-safe stop --all; docker ps -aq --filter ancestor={IMAGE} | xargs -r docker rm -f")
        machine.report()


if __name__ == "__main__":
    main()
