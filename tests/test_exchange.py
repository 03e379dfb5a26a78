"""Git in two views."""

import os

import pytest

from claude_safe.guest.index import Index
from support.terminal import eventually


@pytest.mark.contract
def test_a_commit_reaches_the_host_unasked(world):
    path = world.new("task", "echo two >b.txt; git add .; git commit -qm unasked")
    eventually(lambda: world.sh("git log -1 --format=%s,%an task") == "unasked,Test User")
    eventually(lambda: world.sh("git status --short", path) == "")
    assert not list(world.repo.glob(".git/objects/pack/*")), "a pack for each commit would slow the repo"


@pytest.mark.contract(mounted=True)
def test_a_commit_on_the_host_reaches_the_sandbox_unasked(world):
    path = world.new(
        "task", "until git log --oneline | grep -q mine; do sleep 0.1; done; git status -s >~/s; touch seen"
    )
    world.sh("echo mine >mine.txt; git add .; git commit -qm mine", path)
    eventually((path / "seen").exists)
    assert world.inside("cat ~/s") == ""


def test_the_host_follows_amend_rebase_reset_and_a_new_branch(world):
    world.sh("git switch -qc side; echo side >side.txt; git add .; git commit -qm side; git switch -q main")
    path = world.new()
    tips = [world.commit_inside()]
    for step in ("commit -q --amend -m amended", "rebase -q side", "reset -q --hard HEAD~", "switch -qc new main"):
        tips.append(world.inside(f"git {step}; git rev-parse HEAD"))
        assert world.sh("git rev-parse HEAD; git status --short", path) == tips[-1]
    world.inside("git reflog expire --expire=now --all; git gc -q --prune=now")
    world.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
    assert all(world.sh(f"git cat-file -t {tip}") == "commit" for tip in tips)


def test_nothing_moves_in_the_middle_of_a_rebase(world):
    world.new()
    tip = [world.commit_inside(name) for name in "xyz"][-1]
    world.inside("GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -qi main")
    assert world.sh("git rev-parse task") == tip
    world.refused("merge", "task")
    world.inside("git commit -q --amend -m edited; git rebase --continue")
    assert world.sh("git log --format=%s main..task") == "Add z\nAdd y\nedited"


def test_when_both_sides_commit_both_are_kept(world):
    path = world.new()
    world.inside("git switch -q --detach")
    world.sh("git commit -q --allow-empty -m host", path)
    world.kill_service()
    theirs = world.inside("git commit -q --allow-empty -m agent; git switch -qC task; git rev-parse HEAD")
    assert world.tasks()["task"]["problems"] == ["diverged"]
    assert world.sh(f"git log -1 --format=%s task; git log -1 --format=%s {theirs}") == "host\nagent"
    assert "diverged" in world.refused("merge", "task")


def test_what_the_user_staged_stays_staged(world):
    path = world.new()
    world.sh("echo staged >s.txt; echo staged >a.txt; git add .", path)
    blob = world.sh("git rev-parse :a.txt", path)
    world.commit_inside("a.txt", "agent")
    assert world.sh("git status --short", path) == "A  s.txt"
    assert world.sh(f"git gc -q --prune=now; git cat-file -p {blob}") == "staged"


def test_a_busy_index_on_the_host_only_delays_the_exchange(world):
    path = world.new()
    lock = world.sh("git rev-parse --git-path index.lock", path)
    world.sh(f"touch {lock}")
    tip = world.commit_inside()
    assert world.tasks()["task"]["problems"] == ["held"]
    world.sh(f"rm {lock}")
    eventually(lambda: world.sh("git rev-parse task") == tip)


def test_a_gc_on_the_host_breaks_nothing_inside(world):
    world.sh("git switch -qc gone; echo x >x; git add x; git commit -qm gone; git tag -am t t; git switch -q main")
    world.new()
    world.sh("git branch -D gone; git tag -d t; git reflog expire --expire=now --all; git gc -q --prune=now")
    assert world.inside("git log --all --format=%s; git describe gone; git fsck --no-dangling") == "gone\nfirst\nt"


def test_the_users_settings_come_along_without_secrets(world):
    (world.home / ".config/git").mkdir(parents=True)
    (world.home / ".config/git/ignore").write_text("*.secret\n")
    world.sh(r"""
        git config alias.hi '!printf %s "a\\b"'; git config commit.gpgsign true
        git config http.extraHeader 'X: hunter2'
        git remote add origin https://me:hunter2@example.com/app.git""")
    world.new()
    assert world.inside("git hi; touch x.secret; git status -s; git commit -q --allow-empty -m unsigned") == "a\\b"
    assert "hunter2" not in world.inside("git config --list")
    assert world.inside("git config remote.origin.url") == "https://example.com/app.git"


def test_inherited_git_variables_are_dropped(world):
    other = world.make_repo("other")
    world.cli("new", "task", env={"GIT_DIR": f"{other}/.git", "GIT_INDEX_FILE": f"{other}/.git/index"})
    assert (world.sh("git branch --list task"), world.sh("git branch --list task", other)) == ("+ task", "")


@pytest.mark.on("bubblewrap")
def test_our_lock_is_told_from_gits_where_links_get_inodes_of_their_own(world):
    """As on sshfs, which is one of Colima's file shares."""
    index, tip = Index(str(world.repo / ".git"), world.env), world.sh("git rev-parse HEAD")
    for plan, lock, stays in ((tip, tip, False), (tip, "DIRC", True), ("", "", True)):
        world.sh(f"printf '{plan}' >{index.plan}; printf '{lock}' >{index.lock}")
        index.recover()
        assert os.path.exists(index.lock) == stays
