"""diff, open, sync and undo."""

import json

import pytest

pytestmark = pytest.mark.on("bubblewrap")


def test_diff_is_exactly_what_merge_lands(world):
    world.new()
    world.commit_inside()
    world.inside("echo changed >a.txt; git mv b.txt 'é b.txt'; printf '\\0\\1' >data.bin; echo secret >.env")
    world.sh("echo user >u; git add u; git commit -qm user")
    shown, before = world.cli("diff", "task").stdout, world.inside("git status --short; git rev-parse HEAD")
    assert world.cli("diff", "task", "--name-only").stdout == "a.txt\ndata.bin\né b.txt\n"
    assert world.cli("diff", "task", "--stat").stdout.endswith("3 files, +2 -1\n")
    assert world.inside("git status --short; git rev-parse HEAD") == before
    world.cli("merge", "task", "--squash")
    assert shown.strip() == world.sh("git diff HEAD~")
    assert world.cli("diff", "task").stdout == ""


def test_what_the_host_may_run_comes_first(world):
    world.sh("git config core.hooksPath tools/hooks")
    world.new()
    world.inside("""
        mkdir -p tools/hooks web/.vscode; touch A tools/hooks/pre-push web/.vscode/tasks.json; echo x >web/.ENVRC
        ln -s ../a.txt web/fine; ln -s ../../.ssh web/out; ln -s /etc/passwd z
        git init -q y; git -C y -c user.name=a -c user.email=a@b commit -q --allow-empty -m x""")
    changes = json.loads(world.cli("diff", "task", "--json").stdout)["changes"]
    assert [(change["path"], change["flag"].split(":")[0]) for change in changes] == [
        ("tools/hooks/pre-push", "git hook"),
        ("web/.ENVRC", "shell hook"),
        ("web/.vscode/tasks.json", "editor settings"),
        ("web/out", "link that leaves the tree"),
        ("y", "nested repo"),
        ("z", "link that leaves the tree"),
        ("A", ""),
        ("web/fine", ""),
    ]
    patch = world.cli("diff", "task").stdout
    assert patch.index("a/z b/z") < patch.index("a/A b/A")
    assert "nested repo y" in world.cli("merge", "task", "--rm", code=1).stderr


def test_paths_count_from_the_current_directory(world):
    world.sh("mkdir src; touch src/old; git add .; git commit -qm src")
    path = world.new()
    world.inside("touch src/new top")
    assert world.cli("diff", "task", "--name-only", "--", ".", cwd=world.repo / "src").stdout == "src/new\n"
    assert world.cli("diff", "--name-only", "--", "../top", cwd=path / "src").stdout == "top\n"


def test_on_a_terminal_it_goes_through_the_pager_and_hides_nothing(world):
    world.sh("git config core.pager 'sed s/^/paged:/'; git config diff.external 'touch ~/ran'")
    world.new()
    world.inside("printf 'evil\\033[2K\\rharmless\\n' >.envrc")
    terminal = world.terminal("diff", "task")
    assert terminal.finish() == 0
    assert "paged:!   .envrc  (shell hook)" in terminal.text and "paged:+evil" in terminal.text
    assert not (world.home / "ran").exists()


def test_diff_shows_a_conflict_and_says_so(world):
    world.new()
    world.commit_inside("a.txt", "agent")
    world.sh("echo user >a.txt; git commit -qam user")
    done = world.cli("diff", "task")
    assert "+<<<<<<<" in done.stdout and "These conflict with main: a.txt" in done.stderr


def test_open_starts_the_editor(world):
    path = world.new("it's")
    assert world.cli("open", "it's", env={"EDITOR": "echo opened"}).stdout == f"opened {path}\n"


@pytest.mark.parametrize("style", [[], ["--rebase"]])
def test_sync_leaves_conflicts_in_the_task_to_resolve(world, style):
    world.new()
    world.commit_inside("a.txt", "agent")
    world.sh("echo user >a.txt; git commit -qam user")
    assert "claude-safe sync task" in world.refused("merge", "task")
    assert "  a.txt\n" in world.refused("sync", "task", *style)
    assert "middle of a merge or rebase" in world.refused("merge", "task")
    world.inside(f"echo both >a.txt; git add .; GIT_EDITOR=true git {'rebase' if style else 'merge'} --continue")
    world.cli("merge", "task", *style)
    assert world.sh("cat a.txt") == "both"


@pytest.mark.parametrize("style", [[], ["--rebase"]])
def test_sync_after_a_squash_has_no_false_conflict(world, style):
    world.new()
    world.commit_inside("a.txt", "two")
    world.cli("merge", "task", "--squash")
    world.commit_inside("a.txt", "three")
    world.sh("echo user >u; git add u; git commit -qm user")
    world.cli("sync", "task", *style)
    assert world.inside("cat a.txt u; git diff --name-only main") == "three\nuser\na.txt"
    assert "claude-safe" not in world.sh("git log --format=%an task")
    world.sh("echo more >u; git commit -qam more")
    world.cli("merge", "task", "--squash", "--rm")
    assert world.sh("cat a.txt u") == "three\nmore"


def test_sync_all_commits_uncommitted_work_only_if_it_is_in_the_way(world):
    world.sh("seq 9 >a.txt; git commit -qam lines")
    world.new("apart"), world.new("near")
    world.inside("echo loose >loose", "apart"), world.inside("sed -i 1s/1/agent/ a.txt", "near")
    world.sh("sed -i 9s/9/user/ a.txt; git commit -qam user")
    world.cli("sync", "--all")
    assert world.inside("git status --short; tail -1 a.txt", "apart") == "?? loose\nuser"
    assert world.inside("git status --short; grep [a-z] a.txt", "near") == "agent\nuser"
    assert world.cli("sync", "--all").stdout.count("Already in sync") == 2


def test_sync_joins_a_task_that_has_diverged(world):
    path = world.new()
    world.inside("git switch -q --detach")
    world.sh("echo host >h; git add h; git commit -qm host", path)
    world.inside("echo agent >g; git add g; git commit -qm agent; git switch -qC task")
    assert world.tasks()["task"]["problems"] == ["diverged"]
    world.cli("sync", "task")
    assert world.tasks()["task"]["problems"] == []
    assert world.sh("git status --short; git ls-files g h", path) == "g\nh"
    assert {"host", "agent"} <= set(world.sh("git log --format=%s task").split("\n"))


def test_undo_reverses_a_merge_and_keeps_the_users_other_changes(world):
    world.new()
    world.commit_inside()
    world.sh("echo mine >>a.txt; echo staged >s; git add s")
    state = "git rev-parse HEAD; git status --short; ls"
    before = world.sh(state)
    world.cli("merge", "task", "--squash", "--rm")
    assert "Restored 'task'" in world.cli("undo").stdout
    assert world.sh(state) == before
    assert "1 commit" in world.refused("rm", "task")
    assert "no merge or removal" in world.refused("undo")


def test_undo_goes_back_one_step_at_a_time(world):
    world.new()
    world.commit_inside()
    world.cli("merge", "task")
    world.cli("rm", "task")
    assert world.cli("undo").stdout == "Restored 'task'.\n"
    assert (world.repo / "b.txt").exists()
    world.cli("undo")
    assert not (world.repo / "b.txt").exists()


@pytest.mark.parametrize(
    ("later", "message"),
    [
        ("git commit -q --allow-empty -m later", "would drop that"),
        ("echo edited >b.txt", "overwrite changes of yours"),
        ("echo a.txt >>.git/info/exclude; echo precious >a.txt", "overwrite changes of yours"),
        ("git push -q origin main", "You have pushed"),
    ],
)
def test_undo_refuses_to_drop_later_work(world, later, message):
    world.add_remote()
    world.new()
    world.inside("git rm -q a.txt; echo two >b.txt")
    world.cli("merge", "task")
    world.sh(later)
    before = world.sh("git rev-parse HEAD; cat *")
    assert message in world.refused("undo")
    assert world.sh("git rev-parse HEAD; cat *") == before
