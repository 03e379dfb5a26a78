"""Landing work."""

import pytest

STATE = "git rev-parse HEAD; git status --short --ignored; git stash list; git diff; git diff --cached; cat .env"


@pytest.fixture
def task(world):
    world.sh("echo secret >.env")
    return world.new()


def test_a_merge_commit_keeps_the_history(world, task):
    tip = world.commit_inside()
    world.cli("merge", "task", "-m", "Land it")
    assert world.sh("git log -1 --format=%s; git rev-parse HEAD^2; cat b.txt") == f"Land it\n{tip}\ntwo"


def test_a_squash_is_one_commit_with_the_tasks_messages(world, task):
    world.commit_inside("x"), world.commit_inside("y")
    world.cli("merge", "task", "--squash")
    assert world.sh("git log --format=%B") == "task\n\n* Add x\n\n* Add y\n\nfirst"


@pytest.mark.parametrize("style", [[], ["--squash"]])
def test_uncommitted_work_lands_and_a_second_merge_lands_only_what_is_new(world, task, style):
    world.inside("echo changed >a.txt; echo new >new.txt; git update-index --assume-unchanged a.txt")
    world.cli("merge", "task", *style)
    assert world.sh("cat a.txt new.txt") == "changed\nnew"
    assert "Nothing to merge" in world.cli("merge", "task", *style).stdout
    world.sh("git rm -q new.txt; git commit -qm 'Not wanted'")
    world.inside("git update-index --no-assume-unchanged a.txt")
    world.commit_inside("a.txt", "again")
    world.cli("merge", "task", *style)
    assert world.sh("cat a.txt; ls") == "again\na.txt"
    world.cli("rm", "task")


def test_a_stopped_task_merges_and_stays_stopped(world, task):
    world.inside("echo new >new.txt")
    world.cli("stop", "task")
    world.cli("merge", "task")
    assert world.sh("cat new.txt") == "new"
    assert world.tasks()["task"]["state"] == "stopped"


@pytest.mark.parametrize("style", [[], ["--squash"]])
def test_a_conflict_changes_nothing(world, task, style):
    world.commit_inside("a.txt", "agent"), world.commit_inside("new.txt")
    world.sh("echo user >a.txt; git commit -qam user")
    before = world.sh(STATE)
    message = world.refused("merge", "task", *style)
    assert "  a.txt\n" in message and "new.txt" not in message
    assert world.sh(STATE) == before


@pytest.mark.parametrize("file", ["a.txt", ".env", "untracked.txt"])
def test_the_users_files_are_never_overwritten(world, task, file):
    world.sh("git config merge.autoStash true; echo mine >>a.txt; echo mine >untracked.txt")
    world.commit_inside(file, "agent")
    before = world.sh(STATE)
    assert f"  {file}\n" in world.refused("merge", "task")
    assert world.sh(STATE) == before
    assert "unmerged work" in world.refused("rm", "task")


def test_the_users_other_changes_stay_as_they_are(world, task):
    world.sh("git config branch.main.mergeOptions --no-ff; echo staged >s.txt; git add s.txt; echo mine >>a.txt")
    world.commit_inside()
    world.cli("merge", "task", "--squash")
    assert world.sh("git status --short; git rev-list --count HEAD") == "M a.txt\nA  s.txt\n2"


def test_from_inside_the_task_it_lands_on_the_base_wherever_that_is(world, task):
    world.commit_inside()
    world.cli("merge", "--squash", cwd=task)
    assert world.sh("cat b.txt; git status --short") == "two"
    world.sh("git switch -qc elsewhere")
    world.commit_inside("c.txt")
    world.cli("merge", "--squash", cwd=task)
    assert world.sh("git show main:c.txt; git branch --show-current; ls") == "two\nelsewhere\na.txt\nb.txt"


def test_a_user_in_mid_rebase_is_left_alone(world, task):
    world.commit_inside()
    world.sh("git commit -q --allow-empty -m second; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~")
    before = world.sh(f"{STATE}; git rev-parse main")
    world.refused("merge", "task")
    assert "rebasing" in world.refused("merge", cwd=task)
    assert world.sh(f"{STATE}; git rev-parse main") == before


def test_no_hook_runs_and_the_skipped_ones_are_named(world, task):
    for hook in ("post-merge", "reference-transaction", "post-index-change"):
        world.sh(f"printf '#!/bin/sh\\ntouch ~/ran' >.git/hooks/{hook}; chmod +x .git/hooks/{hook}")
    world.commit_inside()
    assert "post-merge" in world.cli("merge", "task").stderr
    assert not (world.home / "ran").exists()


def test_the_users_signing_is_honoured(world, task):
    world.sh("""
        ssh-keygen -qt ed25519 -N '' -f ~/key; echo "user@example.com $(cat ~/key.pub)" >~/signers
        git config gpg.format ssh; git config user.signingkey ~/key; git config commit.gpgsign true
        git config gpg.ssh.allowedSignersFile ~/signers""")
    world.commit_inside()
    world.cli("merge", "task", "--squash")
    assert world.sh("git log -1 --format=%G?") == "G"
