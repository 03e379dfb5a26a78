"""Making tasks: names, prompts, races and bad input."""

import os
import signal
import time

import pytest

from support.terminal import eventually


def test_a_task_is_a_locked_worktree_on_its_own_branch(world):
    path = world.new("feat/login")
    assert f"worktree {path}" in world.sh("git worktree list --porcelain")
    assert "locked claude-safe task" in world.sh("git worktree list --porcelain")
    assert world.sh("git branch --show-current; git status --short; cat a.txt", path) == "feat/login\none"
    assert world.inside("pwd; git branch --show-current; git status --short", "feat/login") == f"{path}\nfeat/login"


def test_from_starts_at_another_commit(world):
    world.sh("git tag -a v1 -m v1; echo two >a.txt; git commit -qam second")
    assert (world.new("task", "--from", "v1") / "a.txt").read_text() == "one\n"
    assert world.inside("git describe") == "v1"


def test_similar_names_make_distinct_tasks(world):
    names = ["a", "a-two", "v1.2", "feat/x", "feat-x", "n" * 200, "修正", "$(id);#{pid}"]
    paths = [world.new(name) for name in names]
    assert len(set(paths)) == len(names)
    for name in names:
        assert world.inside("git branch --show-current", name) == name
    world.cli("rm", "a")
    assert list(world.tasks()) == names[1:]


def test_two_repos_of_one_name_keep_their_tasks_apart(world):
    other = world.make_repo("elsewhere/app")
    assert world.new("task") != world.new("task", cwd=other)
    assert "Several repos" in world.refused("start", "task", cwd=world.root)
    world.cli("rm", "task")
    assert list(world.tasks(cwd=other)) == ["task"]


@pytest.mark.parametrize(
    ("args", "env", "message"),
    [
        (["two words"], {}, "cannot be a task's name"),
        (["../up"], {}, "cannot be a task's name"),
        (["HEAD"], {}, "cannot be a task's name"),
        (["."], {}, "cannot be a task's name"),
        (["a\x1b[31m"], {}, "cannot be a task's name"),
        (["n" * 201], {}, "longer than 200"),
        (["main"], {}, "already a branch 'main'"),
        (["Main"], {}, "beside the branch 'main'"),
        (["release"], {}, "beside the branch 'release/x'"),
        (["main/x"], {}, "beside the branch 'main'"),
        (["ok", "--from", "nowhere"], {}, "no commit 'nowhere'"),
        (["ok", "--prompt-file", "missing.md"], {}, "no file missing.md"),
        (["ok", "--prompt-file", "/dev/zero"], {}, "over 4 MiB"),
        (["ok", "-a", "cluade"], {}, "Did you mean 'claude'?"),
        (["ok", "-a", "claude"], {}, "ANTHROPIC_API_KEY"),
        (["ok"], {"DOCKER_HOST": "unix:///nowhere.sock", "CLAUDE_SAFE_RUNTIME": "docker"}, "No engine answers"),
        (["ok"], {"CLAUDE_SAFE_IMAGE": "absent", "CLAUDE_SAFE_IMAGES_AUTO_BUILD": "false"}, "image build"),
        (["ok"], {"CLAUDE_SAFE_IMAGE": "localhost:1/missing"}, "could not be pulled"),
        (["ok", "-a", "claude"], {"ANTHROPIC_API_KEY": "dummy", "PIP_FIND_LINKS": None}, "could not download"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_made(world, args, env, message):
    world.sh("git branch release/x")
    before = world.traces()
    shown = world.refused("new", *args, env=env)
    assert message in shown
    assert "\x1b" not in shown
    assert world.traces() == before


def test_new_needs_a_repo_with_a_commit(world):
    assert "not a git repository" in world.refused("new", "task", cwd=world.root)
    world.sh("git init -q empty", world.root)
    assert "no commits yet" in world.refused("new", "task", cwd=world.root / "empty")
    assert not world.data.exists()


def test_an_unknown_task_or_command_gets_the_nearest(world):
    world.new("fix-auth")
    assert "Did you mean 'fix-auth'?" in world.refused("start", "fix-atuh")
    assert "Did you mean 'merge'?" in world.cli("mrege", code=2).stderr
    assert "already a task" in world.refused("new", "fix-auth")


@pytest.mark.parametrize("prompt", ['# "it\'s" $HOME `id` \\\n\n# end;', "# é\n" * 5000, "# 日本語\n" * 20000], ids=len)
def test_the_prompt_arrives_whole(world, prompt):
    script = f'cp "$0" got\n{prompt}'
    path = world.new("task", "--prompt-file", "-", stdin=script)
    world.await_state("idle")
    assert (path / "got").read_text() == script


def test_a_prompt_file_from_windows_works(world):
    (world.root / "prompt.md").write_bytes(b"\xef\xbb\xbfecho one >got\r\necho two >>got\r\n")
    path = world.new("task", "--prompt-file", world.root / "prompt.md")
    world.await_state("idle")
    assert (path / "got").read_bytes() == b"one\ntwo\n"


def test_eight_at_once_all_succeed(world):
    runs = [world.background("new", f"t{number}") for number in range(8)]
    assert [(run.communicate()[0][:7], run.returncode) for run in runs] == [("Running", 0)] * 8
    assert len(world.tasks()) == len(world.containers()) == 8
    assert len(world.service_pids()) == 2


def test_of_two_with_one_name_exactly_one_succeeds(world):
    runs = [world.background("new", "task") for _ in range(4)]
    assert sorted(run.wait() for run in runs) == [0, 1, 1, 1]
    assert len(world.containers()) == 1
    assert world.inside("git branch --show-current") == "task"


def test_ctrl_c_at_any_moment_leaves_a_whole_task_or_none(world):
    world.new("other")
    before, reversed_count = world.traces(), 0
    for delay in range(0, 300, 20):
        run = world.background("new", "task")
        eventually(lambda: len(list(world.data.glob("tasks/*"))) == 2)
        time.sleep(delay / 1000)
        os.killpg(run.pid, signal.SIGINT)
        output = run.communicate()[0]
        assert run.returncode in (0, 130), output
        if "task" in world.tasks():
            world.cli("start", "task")
            assert world.inside("cat a.txt") == "one"
            break
        assert world.traces() == before
        reversed_count += 1
    assert reversed_count
