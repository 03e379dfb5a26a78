"""What a task's agent cannot do. Every target is a file or a listener that the test made."""

import os
import socket

import pytest

from support.runtimes import COPIES
from support.terminal import eventually


@pytest.mark.also_as_root
@pytest.mark.contract(mounted=True)
def test_files_belong_to_the_user(world):
    path = world.new()
    world.commit_inside()
    assert ((path / "b.txt").stat().st_uid, (path / "b.txt").stat().st_gid) == (os.getuid(), os.getgid())
    assert world.inside("whoami; echo ~; getent hosts localhost >/dev/null").endswith(str(world.home))


@pytest.mark.also_as_root
@pytest.mark.contract
def test_the_host_is_out_of_sight(world):
    (world.home / "diary").write_text("private")
    other = world.new("other")
    path = world.new(env={"MY_TOKEN": "private"})
    hidden = [world.home / "diary", world.repo, other, path.parent.parent / "task.json", world.data / "run"]
    assert world.inside(f"ls -d {' '.join(map(str, hidden))} 2>/dev/null || echo $MY_TOKEN") == ""


@pytest.mark.also_as_root
@pytest.mark.contract
def test_nothing_that_git_does_inside_changes_the_host(world):
    world.sh("git branch keep; git tag v1")
    world.new()
    state = "git for-each-ref refs/heads/main refs/heads/keep refs/tags; cat .git/config; ls .git/hooks; git status -s"
    before = world.sh(state)
    world.commit_inside()
    world.inside("""
        git branch -D keep; git branch -f main HEAD; git tag -d v1; git config core.pager evil
        d=$(git rev-parse --git-dir); mkdir -p $d/hooks; echo evil >$d/hooks/pre-commit
        git gc -q --prune=now; git fsck""")
    if world.runtime not in COPIES:  # a copy's files are all its own
        world.inside("""
        for path in .git /claude-safe/in/x /claude-safe/stores/0-0/objects/x; do
            if sh -c "echo x >$path" || sudo -n sh -c "echo x >$path"; then exit 1; fi
        done
        if mv .git moved || sudo -n umount .git; then exit 1; fi""")
    assert world.sh(state + "; git fsck --no-dangling") == before


def test_the_users_git_in_the_worktree_runs_nothing_of_the_agents(world):
    world.sh("git config core.hooksPath .husky")
    path, sprung = world.new(), world.root / "sprung"
    world.inside(f"""
        mkdir .husky; printf '#!/bin/sh\\ntouch {sprung}' >.husky/post-index-change; chmod +x .husky/*
        git init -q nested; cd nested; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m x; cd ..
        printf '[submodule "n"]\\npath = nested\\nignore = none\\n' >.gitmodules
        git add -A 2>/dev/null; git commit -qm trap
        git -C nested config core.fsmonitor 'touch {sprung}; false'""")
    world.sh("touch a.txt; git status; git diff", path)
    world.cli("merge", "task", "--squash")
    world.cli("rm", "task", "--force")
    assert not sprung.exists()


@pytest.mark.contract
def test_there_is_no_network_but_the_gateway(world):
    world.new()
    if world.runtime == "kubernetes":  # a pod has an interface, on which the policy drops everything
        world.inside("curl -s --noproxy '*' -m 1 $CLAUDE_SAFE_NODE:10250", code=28)
    else:
        assert world.inside("tail -n +3 /proc/net/dev | cut -d: -f1") == "lo"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        world.inside(f"curl -s --noproxy '*' {url}", code=7)
        assert "claude-safe net allow" in world.inside(f"curl -s --noproxy '' {url}")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.contract(mounted=True)
def test_the_host_follows_no_link_that_replaces_the_guests_socket(world):
    world.new()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(world.root / "s"))
        listener.listen()
        world.cli("exec", "task", "--", "ln", "-sf", world.root / "s", "/dev/shm/claude-safe-door/door")
        world.cli("exec", "task", "--", "true", code=1)
        world.cli("stop", "task")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.contract(mounted=True)
def test_a_link_in_place_of_a_mount_point_is_never_followed(world):
    world.new()
    (world.root / "victim").mkdir()
    world.inside(f"mv ~/.local ~/moved; ln -s {world.root}/victim ~/.local")
    world.cli("stop", "task")
    assert "is a symbolic link" in world.refused("start", "task")
    assert list((world.root / "victim").iterdir()) == []


def test_a_malformed_commit_does_not_enter_the_hosts_repo(world):
    world.new()
    tip = world.inside("""
        blob=$(echo evil | git hash-object -w --stdin)
        inner=$(printf '100644 blob %s\\tconfig' $blob | git mktree)
        tree=$(printf '040000 tree %s\\t.git' $inner | git mktree)
        git update-ref HEAD $(git commit-tree -p HEAD -m evil $tree); git rev-parse HEAD""")
    eventually(lambda: world.tasks()["task"]["problems"] == ["exchange-failed"])
    assert "refused the task's commits" in world.refused("merge", "task")
    world.sh(f"! git cat-file -e {tip}")


def test_text_from_a_sandbox_cannot_drive_the_terminal(world):
    world.new()
    name = "$(printf 'a\\033]0;evil\\007')"
    world.inside(f'echo task >"{name}"; git add .; git commit -qm evil')
    world.sh(f'echo host >"{name}"; git add .; git commit -qm host')
    assert "a\ufffd]0;evil\ufffd" in world.refused("merge", "task")


@pytest.mark.on("docker", "podman", "rootless-docker")
def test_sudo_can_be_turned_off(world):
    world.new("with")
    assert world.inside("sudo id -u", "with") == "0"
    world.new(env={"CLAUDE_SAFE_SUDO": "false"})
    assert world.inside("! sudo -n true; whoami >/dev/null; grep CapBnd /proc/self/status").endswith("0" * 16)


def test_the_guest_refuses_a_sandbox_that_lacks_a_cover(world):
    path = world.new()
    world.inside("true")
    brief = path.parent.parent / "in/brief.json"
    brief.write_text(brief.read_text().replace('"mounts": {', '"mounts": {"/usr/lib": false, '))
    world.docker("restart", "-t0", *world.containers())
    assert "/usr/lib is not mounted" in world.refused("exec", "task", "--", "touch", "ran")
    assert not (path / "ran").exists()


@pytest.mark.contract(mounted=True)
def test_the_agent_is_ended_when_a_cover_comes_off(world):
    world.configure("notify.command = 'echo $CLAUDE_SAFE_MESSAGE >~/said'")
    path = world.new("task", "echo work >b.txt; sleep 1000")
    eventually((path / "b.txt").exists)
    world.sh("cp .git new; mv new .git", path)
    assert "unsafe" in world.cli("wait", "task", code=1).stdout
    eventually(lambda: "came off" in world.sh("cat ~/said || true"))
    assert ".git is not mounted" in world.refused("exec", "task", "--", "true")
    world.cli("stop", "task")
    assert world.inside("! echo x >.git; git status --short") == "?? b.txt"


@pytest.mark.contract(mounted=True)
def test_in_place_the_host_and_other_tasks_are_out_of_reach_too(world):
    (world.home / "diary").write_text("private")
    other = world.new("other")
    world.cli("-d")
    hidden = [world.home / "diary", other, world.data, world.repo / ".git/worktrees"]
    assert world.inside(f"ls -d {' '.join(map(str, hidden))} 2>/dev/null || true", ".") == ""
    assert world.inside("tail -n +3 /proc/net/dev | cut -d: -f1", ".") == "lo"
    sockets = world.inside("find /dev/shm /claude-safe /tmp /run ~ -type s -printf '%f\\n' 2>/dev/null || true", ".")
    assert sorted(sockets.split()) == ["default", "door", "fetch", "gateway", "status"]  # tmux's, and its own four


def test_a_guest_that_answers_without_end_is_cut_off(world):
    world.new()
    world.inside("mkdir -p ~/.local/bin; printf '#!/bin/sh\\nexec yes' >~/.local/bin/git; chmod +x ~/.local/bin/git")
    assert "more than 256 MiB" in world.refused("diff", "task")
    world.cli("rm", "task", "--force")


@pytest.mark.on("bubblewrap")
def test_no_report_passes_on_an_escape_sequence(world):
    world.configure("check = 'cat ./*; false'")
    world.new()
    world.inside(r"""e=$(printf '\033]0;evil\007'); echo "$e" >"a$e"; mkdir .vscode; git init -q ".vscode/$e"
        git -C ".vscode/$e" -c user.name=a -c user.email=a@b commit -qm x --allow-empty""")
    reports = [
        "diff task --stat",
        "diff task --name-only",
        "diff task --json",
        "merge task",
        "rm task",
        "ls",
        "net log",
    ]
    for command in [*reports, "rm task --force", "restore", "prune"]:
        done = world.cli(*command.split(), code=None)
        assert "\x1b" not in done.stdout + done.stderr, command
