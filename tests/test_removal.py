"""`rm` and `restore`."""

import json

import pytest

from support.terminal import eventually

WORK = {
    "1 commit": "git commit -q --allow-empty -m work",
    "2 commits": "git switch -qc side; for m in x y; do git commit -qm $m --allow-empty; done; git switch -q -",
    "1 stash": "echo x >>a.txt; git stash -q",
    "1 uncommitted file": "echo x >>a.txt",
    "2 uncommitted files": "touch x y",
}


@pytest.mark.parametrize("work", WORK)
@pytest.mark.parametrize("stopped", [False, True])
def test_unmerged_work_needs_force(world, work, stopped):
    world.new()
    world.await_state("idle")
    world.inside(WORK[work])
    if stopped:
        world.cli("stop", "task")
    message = world.refused("rm", "task")
    assert f"  {work}\n" in message and "--force" in message
    assert world.tasks()["task"]["state"] == ("stopped" if stopped else "idle")


def test_on_a_terminal_it_asks(world):
    world.new()
    world.commit_inside()
    assert world.terminal("rm", "task").see("Move it to the trash?").type("n").finish() == 1
    assert world.terminal("rm", "task").see("Move it to the trash?").type("y").finish() == 0
    assert world.tasks() == {}


@pytest.mark.contract(mounted=True)
def test_everything_comes_back_even_after_gc(world):
    path = world.new()
    tip = world.commit_inside()
    world.inside("echo stashed >>a.txt; git stash -q; echo secret >.env; echo loose >loose.txt; echo talk >~/chat")
    world.sh("echo staged >s.txt; git add s.txt; rm s.txt", path)
    world.cli("rm", "task", "--force")
    assert not path.exists()
    assert world.sh("git branch --list task; git worktree list | wc -l") == "1"
    world.sh("git reflog expire --expire=now --all; git worktree prune; git gc -q --prune=now")
    assert "restore task" in world.refused("start", "task")
    assert "1 commit, 1 stash, 1 uncommitted file" in world.cli("restore").stdout

    world.cli("restore", "task")
    assert world.sh("git rev-parse HEAD; git show :s.txt", path) == f"{tip}\nstaged"
    assert world.inside("git stash pop -q; cat a.txt .env loose.txt ~/chat") == "one\nstashed\nsecret\nloose\ntalk"
    assert world.commit_inside("c.txt") == world.sh("git rev-parse task")


def test_a_name_that_is_taken_again_needs_another(world):
    world.new()
    old = world.commit_inside()
    world.cli("rm", "task", "--force")
    world.new()
    assert "--as" in world.refused("restore", "task")
    world.cli("restore", "task", "--as", "older")
    assert world.sh("git rev-parse older task main").split() == [old, *[world.sh("git rev-parse main")] * 2]
    assert world.commit_inside("c.txt", name="older") == world.sh("git rev-parse older")


def test_without_a_name_at_the_repos_root_nothing_is_touched(world):
    world.new()
    before = world.traces()
    for command in (["rm"], ["rm", "--force"], ["merge"], ["rm", "main"], ["rm", "."], ["rm", "task", "typo"]):
        world.refused(*command)
    assert world.traces() == before


def test_a_branch_that_the_user_took_up_is_not_deleted(world):
    path = world.new()
    world.sh("git switch -qc mine", path)
    world.sh("git switch -q task")
    world.cli("rm", "task")
    assert world.sh("git branch --format='%(refname:short)'") == "main\nmine\ntask"


def test_a_squash_by_hand_counts_as_merged(world):
    world.new()
    world.commit_inside()
    world.sh("git merge -q --squash task; git commit -qm squashed")
    world.cli("rm", "task")


def test_another_tasks_branch_is_no_safe_place(world):
    world.new()
    world.commit_inside()
    world.new("stacked", "--from", "task")
    assert "1 commit" in world.refused("rm", "task")


def test_a_broken_git_dir_is_removed_only_by_force(world):
    path = world.new()
    world.inside("echo work >file; rm -r /claude-safe/git/0/objects")
    assert "could not be checked" in world.refused("rm", "task")
    world.cli("rm", "task", "--force")
    world.cli("restore", "task")
    assert (path / "file").read_text() == "work\n"


def test_only_tasks_without_work_leave_the_trash_by_themselves(world):
    world.new("clean"), world.new("dirty")
    world.inside("touch x", "dirty")
    world.inside("mkdir -p ~/go/ro; chmod 500 ~/go; sudo mkdir -p ~/root/dir; sudo touch ~/root/dir/file", "clean")
    world.cli("rm", "clean", "dirty", "--force")
    for record in world.data.glob("trash/*/task.json"):
        record.write_text(json.dumps({**json.loads(record.read_text()), "removed": 1}))
    world.kill_service()
    world.new()
    eventually(lambda: len(list(world.data.glob("trash/*"))) == 1)
    assert [task["name"] for task in json.loads(world.cli("restore", "--json").stdout)] == ["dirty"]
