"""Landing work."""

import pytest

pytestmark = pytest.mark.on("bubblewrap")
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


def test_rebase_lands_each_commit_with_its_author(world, task):
    world.inside("echo x >x; git add x; git commit -qm 'Add x' --author='Agent <a@example.com>'")
    tip = world.commit_inside("y")
    world.cli("merge", "task", "--rebase")
    assert world.sh("git rev-parse HEAD") == tip
    world.sh("echo user >u; git add u; git commit -qm user")
    world.inside("echo z >x; git commit -qam 'Change x' --author='Agent <a@example.com>'; echo w >w")
    world.cli("merge", "task", "--rebase")
    log = "Uncommitted work from task,Test User\nChange x,Agent\nuser,Test User\nAdd y,Test User"
    assert world.sh("git log -4 --format=%s,%an") == log
    world.commit_inside("x", "again")
    world.cli("merge", "task", "--rebase", "--rm")
    assert (world.sh("git rev-list --count HEAD; cat x"), world.tasks()) == ("7\nagain", {})


def test_into_and_dry_run(world, task):
    world.sh("git branch release")
    world.commit_inside()
    before = world.sh(f"{STATE}; git rev-parse release")
    assert "Would merge" in world.cli("merge", "task", "--into", "release", "--dry-run", "--rm").stdout
    assert "Did you mean 'release'" in world.refused("merge", "task", "--into", "relase")
    assert world.sh(f"{STATE}; git rev-parse release") == before
    world.cli("merge", "task", "--into", "release")
    assert world.sh("git show release:b.txt; ls") == "two\na.txt"


def test_a_squash_that_the_user_reworded_still_counts(world, task):
    world.commit_inside("a.txt", "two")
    world.cli("merge", "task", "--squash")
    world.sh("git commit -q --amend -m 'Better words'")
    world.commit_inside("a.txt", "three")
    world.cli("merge", "task", "--squash", "--rm")
    assert world.sh("cat a.txt") == "three"


def test_a_task_that_left_its_base_is_warned_of(world):
    world.sh("git commit -q --allow-empty -m second")
    world.new()
    world.inside("git reset -q --hard HEAD~")
    world.commit_inside()
    assert "no longer descends" in world.cli("merge", "task").stderr


def test_the_check_runs_on_the_merged_result_inside_the_sandbox(world, task):
    world.sh("echo user >u; printf '.env\\ndeps/\\n' >.gitignore; git add .; git commit -qm user")
    world.cli("sync", "task")
    world.sh("echo later >later; git add .; git commit -qm later")
    check = "cat later b.txt deps/lib; git diff --cached --name-only; touch ~/ran junk; grep -q good b.txt"
    world.cli("config", "set", "--repo", "check", check)
    world.inside("mkdir deps; echo dependency >deps/lib; echo bad >b.txt")
    before = world.sh(STATE)
    assert "  later\n  bad\n  dependency\n  b.txt\nerror: The check failed" in world.refused("merge", "task")
    assert world.sh(STATE) == before and not (world.home / "ran").exists()
    world.inside("echo good >b.txt")
    world.cli("merge", "task")
    assert world.sh("cat b.txt; ls") == "good\na.txt\nb.txt\nlater\nu"
    world.inside("echo bad >b.txt; test ! -e junk; test -e deps/lib")
    world.cli("merge", "task", "--no-check")


HOOK = "! git diff --cached | grep TODO"
HOOKS = {
    "plain": f"printf '#!/bin/sh\\n{HOOK}' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
    "husky": f"mkdir -p .husky/_; echo '{HOOK}' >.husky/pre-commit; git config core.hooksPath .husky/_",
}


@pytest.mark.parametrize("kind", HOOKS)
def test_the_check_defaults_to_the_users_pre_commit_hook(world, task, kind):
    world.sh(HOOKS[kind])
    world.commit_inside(text="TODO")
    assert "+TODO" in world.refused("merge", "task")
    world.commit_inside(text="done")
    assert "not run" not in world.cli("merge", "task").stderr


def test_a_hook_that_the_sandbox_cannot_run_is_named_and_skipped(world, task):
    world.sh("pre-commit install")
    world.commit_inside()
    assert "Hooks were not run, since they would run the task's code: pre-commit" in world.cli("merge", "task").stderr


def test_merges_at_once_all_land(world):
    for name in "wxyz":
        world.new(name)
        world.commit_inside(name, name=name)
    runs = [world.background("merge", name, "--squash") for name in "wxyzz"]
    assert [run.wait() for run in runs] == [0] * 5
    assert world.sh("ls; git status --short; git rev-list --count HEAD") == "a.txt\nw\nx\ny\nz\n5"


def test_merging_while_the_agent_commits_loses_nothing(world):
    script = "for n in $(seq 40); do echo $n >.env; mv .env f$n\n"
    script += "until git add . && git commit -qm $n --allow-empty; do :; done; sleep 0.05; done"
    world.new("task", script)
    while world.tasks()["task"]["state"] == "working":
        assert "bug in" not in world.cli("merge", "task", "--squash", code=None).stderr
    world.cli("merge", "task", "--squash", "--rm")
    assert world.sh("cat $(seq -f f%g 40); git status --short").split() == [str(n) for n in range(1, 41)]


def test_a_hook_that_is_a_link_to_a_secret_is_not_sent_in(world, task):
    world.sh("mkdir -p .husky/_; git config core.hooksPath .husky/_; ln -s ../.env .husky/pre-commit")
    world.commit_inside()
    assert "Checking" not in world.cli("merge", "task").stderr
