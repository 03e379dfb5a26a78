"""The copy workspace, here and on other machines."""

import json

import pytest

from support.terminal import eventually

pytestmark = pytest.mark.on("copy", "remote", "kubernetes")


def test_nothing_of_the_users_is_there_but_the_repo(world):
    world.sh("echo key >.env; echo local >listed; echo listed >>.git/info/exclude; echo listed >.worktreeinclude")
    world.sh("git branch other; git tag -a v1 -m v1; mkdir d; echo '#!/bin/sh' >d/run; chmod +x d/run; ln -s d link")
    world.sh("git add .; git commit -qm more; echo dirty >>a.txt")
    world.cli("trust", "--yes")
    path = world.new()
    assert world.inside("git status --short; d/run; cat a.txt listed; readlink link; ! test -e .env") == "one\nlocal\nd"
    assert world.inside("git fsck --no-dangling; git describe other") == "v1"
    assert str(world.repo) not in world.inside("cat /proc/self/mountinfo")
    assert [file.name for file in path.iterdir()] == [".git"] and world.sh("git status --short", path) == ""
    assert "works on a copy" in world.refused("open", "task")


def test_diff_sync_check_and_merge_behave_as_they_do_locally(world):
    world.configure("check = 'test -e b.txt && test -e later.txt'")
    path = world.new()
    world.commit_inside()
    world.inside("echo loose >loose.txt")
    assert world.cli("diff", "task", "--name-only").stdout.split() == ["b.txt", "loose.txt"]
    assert "check failed" in world.refused("merge", "task")
    world.sh("echo later >later.txt; git add .; git commit -qm later")
    world.cli("merge", "task", "--squash")
    assert world.sh("cat b.txt loose.txt") == "two\nloose" and world.inside("git status --short") == ""

    world.commit_inside("a.txt", "theirs")
    world.sh("echo ours >a.txt; git commit -qam ours")
    assert "a.txt" in world.refused("sync", "task")
    world.inside("grep -q ours a.txt; echo both >a.txt; git commit -qa --no-edit")
    world.cli("stop", "task")
    world.cli("merge", "task")
    assert world.sh("cat a.txt") == "both"

    world.sh("echo mine >mine.txt; git add --sparse mine.txt; git commit -qm mine", path)
    assert world.inside("cat mine.txt later.txt; git status --short") == "mine\nlater"


def test_fetch_brings_the_remotes_objects(world):
    colleague = world.add_remote()
    world.new()
    world.sh("echo theirs >c.txt; git add .; git commit -qm theirs; git push -q", colleague)
    assert world.inside("git pull -q origin main; cat c.txt") == "theirs"


def test_plain_launch_copies_the_checkout_with_its_changes(world):
    world.sh("echo changed >a.txt; echo new >new.txt; git add new.txt; echo loose >loose.txt; echo key >.env")
    before = world.sh("git status --short")
    assert "copy-of-app" in world.cli("-d").stdout
    assert world.inside("git status --short; cat a.txt", "copy-of-app") == "M a.txt\n?? loose.txt\n?? new.txt\nchanged"
    world.inside("echo agent >>a.txt", "copy-of-app")
    world.cli("-d")
    assert list(world.tasks()) == ["copy-of-app"] and world.sh("git status --short") == before
    assert "Commit, stash or move them" in world.refused("merge", "copy-of-app")
    world.sh("git stash -qu")
    world.cli("merge", "copy-of-app", "--squash")
    assert world.sh("cat a.txt new.txt") == "changed\nagent\nnew"
    assert "--raw" in world.refused("--raw")


def test_submodules_and_lfs_come_along_and_go_back(world):
    world.make_repo("lib")
    world.sh("git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null; echo large >a.bin")
    world.sh("git submodule add -q ~/lib lib; git add .; git commit -qm both")
    world.new()
    assert world.inside("cat a.bin lib/a.txt; git status --short") == "large\none"
    world.sh("echo larger >b.bin; git add .; git commit -qm larger")
    world.cli("sync", "task")
    world.inside("grep -qx larger b.bin; echo largest >c.bin; echo inner >lib/a.txt")
    world.cli("merge", "task", "--squash")
    assert world.sh("git submodule update -q; cat c.bin lib/a.txt") == "largest\ninner"


def test_restore_brings_back_what_only_the_sandbox_had(world):
    world.new()
    tip = world.commit_inside()
    world.inside("echo stashed >>a.txt; git stash -q; echo secret >.env; echo talk >~/chat; mkdir -m 500 ~/closed")
    world.inside("ln -s /etc/passwd ~/link; mkfifo ~/pipe; ! sudo -n true || sudo sh -c 'umask 77; echo root >root'")
    world.cli("rm", "task", "--force")
    if world.far:
        eventually(lambda: not world.remote_leftovers(), 30)
        (kept,) = world.data.glob("trash/*")
        assert (kept / "sandbox.tar.gz").exists() and not list(kept.rglob("chat"))
    world.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
    world.cli("restore", "task")
    assert (
        world.inside("git fsck --no-dangling; git stash pop -q; cat a.txt .env ~/chat") == "one\nstashed\nsecret\ntalk"
    )
    assert world.inside("git rev-parse HEAD; echo newer >~/chat") == tip
    world.cli("stop", "task")
    assert world.inside("cat ~/chat") == "newer"


@pytest.mark.on("docker", "bubblewrap")
def test_the_flag_makes_one_task_a_copy(world):
    world.new("task", "--copy")
    assert world.commit_inside() == world.sh("git rev-parse task")
    assert not (world.path("task") / "a.txt").exists()
    assert json.loads(world.cli("diff", "task", "--json").stdout)["changes"][0]["path"] == "b.txt"
