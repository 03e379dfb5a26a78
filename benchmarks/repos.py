"""Reviewing and landing work, in small and large repos."""

import time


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
