"""A task's life between `new` and `rm`."""

import termios

import pytest

from support.terminal import eventually


@pytest.mark.contract
def test_start_shows_the_same_screen_after_dropped_connections(world):
    world.terminal("new", "task", "echo the answer is $((6 * 7))").see("the answer is 42").drop()
    for _ in range(5):
        world.terminal("attach", "task").see("the answer is 42").drop()
    eventually(lambda: world.inside("tmux list-clients") == "")


@pytest.mark.contract
def test_stop_keeps_everything_and_start_does_not_replay_the_prompt(world):
    world.new("task", "echo ran >>log")
    world.await_state("idle")
    world.inside("echo kept >~/note")
    world.cli("stop", "task")
    assert world.tasks()["task"]["state"] == "stopped"
    world.cli("start", "task", "-d")
    world.await_state("idle")
    assert world.inside("cat ~/note") == "kept"
    assert world.inside("cat log") == "ran"


def test_what_was_installed_survives_a_change_of_config(world):
    world.new()
    world.inside("sudo touch /usr/local/bin/tool")
    world.cli("stop", "task")
    world.configure("[limits]\npids = 99\n")
    assert world.inside("ls /usr/local/bin") == "tool"
    assert world.docker("inspect", "--format={{.HostConfig.PidsLimit}}", *world.containers()) == "99"
    kept = f"claude-safe-kept:{world.tasks()['task']['id']}"
    world.cli("rm", "task")
    assert world.docker("images", "-q", kept) == ""


@pytest.mark.contract
def test_exec_carries_input_output_and_status(world):
    world.new()
    done = world.cli("exec", "task", "--", "sh", "-c", "cat; echo err >&2; exit 7", stdin="x" * 5_000_000, code=7)
    assert (len(done.stdout), done.stderr) == (5_000_000, "err\n")
    assert "not found" in world.cli("exec", "task", "--", "nonesuch", code=127).stderr
    assert world.inside("sleep 100 & echo back") == "back"


def test_shell_and_the_name_is_optional_in_the_worktree(world):
    path = world.new()
    terminal = world.terminal("shell", cwd=path).see("$").type("pwd; tty; exit 3\r")
    assert terminal.finish() == 3
    assert f"{path}/dev/pts/" in terminal.text.replace("\n", "")


def test_a_missing_name_opens_a_picker_only_on_a_terminal(world):
    world.new("one")
    world.new("two", "echo second task")
    assert "Give its NAME: one, two" in world.refused("start")
    world.terminal("start").see("Which task?").type("\x1b[B\r").see("second task")


@pytest.mark.contract
def test_ctrl_c_in_the_agent_leaves_its_output_and_a_shell(world):
    terminal = world.terminal("new", "task", "echo some output; sleep 100").see("some output").type("\x03")
    terminal.see("$").type("exit\r").see("The agent ended").see("some output")
    world.await_state("exited")
    terminal.type("echo still $((1 + 1))\r").see("still 2").type("resume-agent\r")
    world.await_state("idle")


@pytest.mark.contract
def test_orphans_are_reaped(world):
    world.new()
    world.inside("for n in $(seq 200); do (true &); done")
    eventually(lambda: "Z" not in world.inside("ps -eo stat="))


@pytest.mark.contract
def test_the_guest_comes_back_after_pkill(world):
    world.new("task", "sleep 1000")
    world.cli("exec", "task", "--", "pkill", "python", code=None)
    assert world.inside("pgrep -f 'sleep 1000'")
    world.await_state("working")


@pytest.mark.contract
def test_after_a_reboot_the_state_is_true_and_start_repairs_it(world):
    world.new()
    world.inside("touch $(git rev-parse --git-dir)/index.lock")
    world.kill_service()
    world.kill_sandboxes()
    assert (world.tasks()["task"]["state"], world.tasks()["task"]["problems"]) == ("stopped", ["interrupted"])
    assert world.tasks()["task"]["since"] == 0
    world.cli("start", "task", "-d")
    assert world.tasks()["task"]["problems"] == []
    assert world.commit_inside() == world.sh("git rev-parse task")


def test_a_deleted_container_is_made_again(world):
    world.new()
    world.inside("echo work >file")
    world.docker("rm", "-f", *world.containers())
    world.cli("start", "task", "-d")
    assert world.inside("cat file") == "work"


def test_a_hung_sandbox_can_be_listed_and_stopped(world):
    world.new()
    world.inside("(sleep 0.5; pkill -STOP python) >/dev/null 2>&1 &")
    eventually(lambda: world.tasks()["task"]["problems"])
    world.cli("stop", "task")
    assert world.docker("inspect", "--format={{.State.Running}}", *world.containers()) == "false"


@pytest.mark.on("docker", "bubblewrap")
def test_twenty_rounds_leave_only_the_trash_and_the_service_ends(world):
    before = world.sh("git branch; git worktree list; cat .git/config")
    for _ in range(20):
        world.cli("new", "task", "-d")
        world.cli("rm", "task")
    assert world.sh("git branch; git worktree list; cat .git/config") == before
    assert world.containers() == list(world.data.glob("tasks/*")) == list(world.data.glob("run/*-*")) == []
    eventually(lambda: not world.service_pids())


@pytest.mark.contract
def test_the_terminal_is_restored_when_the_sandbox_dies(world):
    terminal = world.terminal("-c", "claude-safe new task; echo status $?; sleep 100", program="sh").see("Ctrl-b d")
    world.kill_sandboxes()
    terminal.see("status 1")
    assert termios.tcgetattr(terminal.child.child_fd)[3] & termios.ECHO
    assert terminal.output.rindex(b"\x1b[?1049l") > terminal.output.rindex(b"\x1b[?1049h")


@pytest.mark.parametrize("term", ["xterm-256color", "xterm-nonesuch"])
def test_tmux_keys_and_resizing(world, term):
    terminal = world.terminal("new", "task", env={"TERM": term, "LANG": None}).see("$")
    terminal.type("mkdir -p sub/dir; cd sub/dir\r").see("dir $")

    def shows(expected):
        form = "#I #{window_panes} #P #{b:pane_current_path} #{window_zoomed_flag} #{window_width}"
        eventually(lambda: terminal.text and world.inside(f"tmux display -p '{form}'") == expected)

    for keys, expected in [
        ("\x02|", "1 2 1 dir 0 120"),
        ("\x02-", "1 3 2 dir 0 120"),
        ("\x1b[1;3D", "1 3 0 dir 0 120"),
        ("\x02z", "1 3 0 dir 1 120"),
        ("\x02c", "2 1 0 dir 0 120"),
        ("\x1b1", "1 3 0 dir 1 120"),
    ]:
        terminal.type(keys)
        shows(expected)
    terminal.resize(20, 60)
    shows("1 3 0 dir 1 60")
    world.inside("tmux set-buffer -w hello")
    eventually(lambda: terminal.text and b"\x1b]52;c;aGVsbG8=" in terminal.output)
