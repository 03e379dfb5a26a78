"""Plain `claude-safe`, and `--raw`."""

from pathlib import Path

import pytest

from support.terminal import eventually


def test_it_launches_once_and_then_reattaches(world):
    (world.repo / "sub").mkdir()
    terminal = world.terminal().see("$").type("echo in $(basename $PWD)\r").see("in app")
    assert terminal.detach() == 0
    world.terminal(cwd=world.repo / "sub").see("in app").detach()
    assert list(world.tasks()) == ["."]
    world.cli("stop")
    assert world.tasks()["."]["state"] == "stopped"


def test_commits_go_on_the_users_branch_without_what_they_staged(world):
    world.sh("echo staged >s.txt; git add s.txt")
    world.cli("-d")
    tip = world.commit_inside(name=".")
    assert (
        world.sh("git rev-parse main; git status --short; git show --name-only --format=") == f"{tip}\nA  s.txt\nb.txt"
    )


@pytest.mark.contract(mounted=True)
def test_the_agent_sees_a_git_dir_of_its_own(world):
    world.sh("git branch keep")
    world.cli("-d")
    before = world.sh("cat .git/config; ls .git/hooks; git branch")
    world.inside("git branch -D keep; git config a.b c; mkdir -p .git/hooks; touch .git/hooks/x; ! mv .git y", ".")
    assert world.sh("cat .git/config; ls .git/hooks; git branch") == before


def test_the_host_owns_head(world):
    world.cli("-d")
    world.sh("git switch -qc other; echo other >o.txt; git add .; git commit -qm other")
    assert world.inside("git branch --show-current; git status --short", ".") == "other"
    world.commit_inside(name=".")
    assert world.sh("git log --format=%s main; git log -1 --format=%s other") == "first\nAdd b.txt"


@pytest.mark.parametrize(
    "step", ["git commit -q --amend -m mine", "git switch -qc x; git commit -qm mine --allow-empty"]
)
def test_what_cannot_go_forward_on_the_users_branch_is_saved_and_reported(world, step):
    before = world.sh("git rev-parse main")
    terminal = world.terminal().see("$")
    world.inside(step, ".")
    assert world.tasks()["."]["problems"] == ["commits-saved"]
    terminal.detach()
    ref = terminal.text.split("git merge ")[1].split()[0]
    assert world.sh(f"git rev-parse main; git log -1 --format=%s {ref}") == f"{before}\nmine"
    assert world.tasks()["."]["problems"] == []


def test_a_commit_that_crosses_a_switch_of_branch_lands_on_neither(world):
    world.cli("-d")
    world.kill_service()
    world.sh("git switch -qc other; echo other >o.txt; git add .; git commit -qm other")
    world.docker(
        "exec",
        "-u",
        world.sh("id -u"),
        "-w",
        world.repo,
        *world.containers(),
        "sh",
        "-c",
        "git add .; git commit -qm late",
    )
    assert world.inside("git branch --show-current; git status --short", ".") == "other"
    assert world.sh("git log --format=%s --branches") == "other\nfirst"
    assert world.sh("git for-each-ref --format='%(subject)' refs/claude-safe/saved") == "late"


def test_the_first_commit_of_a_repo(world):
    world.sh("git init -q empty", world.home)
    empty = world.home / "empty"
    world.cli("-d", cwd=empty)
    assert world.commit_inside(name=".", cwd=empty) == world.sh("git rev-parse main; git status --short", empty)


def test_a_linked_worktree_works_in_place(world):
    world.sh("git worktree add -q ../linked")
    linked = world.home / "linked"
    world.cli("-d", cwd=linked)
    assert world.commit_inside(name=".", cwd=linked) == world.sh("git rev-parse linked; git status -s", linked)


def test_the_snapshot_brings_back_the_files_as_they_were(world):
    world.sh("echo unsaved >>a.txt; echo untracked >u.txt")
    world.cli("-d")
    world.inside("rm a.txt u.txt", ".")
    world.sh("git gc -q --prune=now")
    restored = Path(world.cli("restore", "--snapshot").stdout.strip())
    assert world.sh("cat a.txt u.txt", restored) == "one\nunsaved\nuntracked"
    assert not (world.repo / "a.txt").exists()


@pytest.mark.contract(mounted=True)
def test_env_files_are_masked_and_hooks_are_read_only(world):
    world.sh("""
        mkdir -p api tools/hooks; echo example >.env.example; touch tools/hooks/pre-push; git add .; git commit -qm x
        git config core.hooksPath tools/hooks; for f in .env .env.local api/.env; do echo secret >$f; done""")
    world.cli("-d")
    assert world.inside("cat .env .env.local api/.env .env.example; git status --short", ".") == "example"
    world.inside("! touch tools/hooks/pre-commit && ! mv tools moved && ! rm .env", ".")
    assert world.sh("cat .env .env.local api/.env") == "secret\nsecret\nsecret"


def test_leaving_lists_changed_files_that_the_host_runs(world):
    world.sh("echo .envrc >>.git/info/exclude; echo '{}' >.mcp.json")
    terminal = world.terminal().see("$")
    world.inside("mkdir .vscode; touch .envrc .vscode/tasks.json plain.txt", ".")
    terminal.detach()
    assert "  .envrc\n  .vscode/tasks.json\nLeft" in terminal.text


def test_a_plain_directory_has_no_snapshot_and_its_git_is_never_trusted(world):
    plain = world.home / "notes"
    plain.mkdir()
    (plain / ".env").write_text("secret")
    assert "no snapshot" in world.cli("-d", cwd=plain).stderr
    assert world.inside("cat .env; git init -q; git config core.fsmonitor evil", ".", cwd=plain) == ""
    assert "not a git repository" in world.refused("new", "task", cwd=plain)
    terminal = world.terminal(cwd=plain).see("$")
    terminal.detach()
    assert ".git/config" in terminal.text
    world.cli("rm", ".", cwd=plain)
    assert (plain / ".env").read_text() == "secret"


def test_it_is_refused_in_home_and_above(world):
    world.configure("")
    for place in (world.home, world.root, "/", world.home / ".config"):
        assert "Change to a project" in world.refused("-d", cwd=place)
    assert not world.data.exists()


@pytest.mark.contract(mounted=True)
def test_raw_runs_beside_the_others_and_removes_itself(world):
    world.cli("-d")
    script = "cat; echo x >x; git add x; git commit -qm raw; test -z $TMUX; exit 9"
    assert world.cli("--raw", "--", "-c", script, stdin="piped", code=9).stdout == "piped"
    assert world.sh("git log -1 --format=%s") == "raw"
    assert list(world.tasks()) == ["."]
    assert len(world.containers()) == 1


def test_raw_is_removed_after_a_dropped_connection_or_a_kill(world):
    world.terminal("--raw").see("$").child.kill(1)
    eventually(lambda: world.containers() == [])
    world.terminal("--raw").see("$").child.kill(9)
    eventually(lambda: world.cli("restore") and world.containers() == [])
