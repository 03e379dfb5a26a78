"""Seeing and driving tasks without attaching."""

import json
import os
import time

import pytest

from support.terminal import eventually

ASK = 'echo "waiting Which database?" >$CLAUDE_SAFE_STATE; read -r answer; echo "$answer" >answer.txt'


def test_ls_puts_first_those_that_need_the_user(world):
    world.new("busy", "sleep 100")
    world.new("resting")
    world.cli("stop", "resting")
    world.new("done", "printf '1\\n2\\n' >b.txt; git add .; git commit -qm b; : >a.txt")
    world.new("asking", ASK)
    world.cli("wait", "done", "asking")
    world.sh("git commit -q --allow-empty -m later")
    done = eventually(lambda: (row := world.tasks()["done"])["deleted"] and row)
    assert [done[key] for key in ("ahead", "behind", "added", "deleted")] == [1, 1, 2, 1]
    assert 0 < time.time() - done["since"] < 60
    assert list(world.tasks()) == ["asking", "done", "busy", "resting"]
    lines = world.cli("ls").stdout.splitlines()
    assert lines[2] == "  asks: Which database?"
    assert lines[3].split()[3:] == ["shell", "↑1", "↓1", "+2", "-1"]
    assert "?1 ?1" in world.cli("ls", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_ls_fits_a_phone_and_shows_the_agents_words_as_text(world):
    name = "a-name-that-is-far-too-long-for-a-phone-日本語"
    world.new(name, r"printf 'waiting \033]0;title\007 %s?' '" + "word " * 20 + "' >$CLAUDE_SAFE_STATE; sleep 100")
    world.cli("wait", name)
    plain = world.terminal("ls", columns=40, env={"NO_COLOR": "1"})
    assert plain.finish() == 0 and b"\x1b" not in plain.output
    lines = plain.output.decode().splitlines()
    assert max(map(len, lines)) <= 40 and "waiting" in lines[0] and "asks:" in lines[2]
    coloured = world.terminal("ls")
    assert coloured.finish() == 0 and b"\x1b[33mwaiting" in coloured.output and b"\x1b]" not in coloured.output


def conflicts(world, name):
    return {conflict["with"]: conflict["files"] for conflict in world.tasks()[name]["conflicts"]}


def test_tasks_warn_of_each_other_and_of_their_target(world):
    world.sh("seq 20 >a.txt; git commit -qam twenty")
    world.new("top", "sed -i 1s/.*/top/ a.txt; git commit -qam top")
    world.new("bottom", "sed -i '$s/.*/bottom/' a.txt; git commit -qam bottom")
    world.new("rival", "sed -i 1s/.*/rival/ a.txt")  # uncommitted
    assert eventually(lambda: conflicts(world, "top")) == {"rival": ["a.txt"]}
    assert conflicts(world, "rival") == {"top": ["a.txt"]} and not conflicts(world, "bottom")
    assert "conflicts with top: a.txt" in world.cli("ls").stdout

    world.cli("merge", "top", "--squash")
    assert conflicts(world, "rival") == {"main": ["a.txt"]}
    assert [world.tasks()["top"][key] for key in ("ahead", "added", "conflicts")] == [0, 0, []]
    world.inside("git checkout a.txt", "rival")
    eventually(lambda: not conflicts(world, "rival"))

    world.cli("stop", "--all")
    world.kill_service()
    world.sh("sed -i '$s/.*/mine/' a.txt; git commit -qam mine")
    objects = world.sh("git count-objects")
    assert conflicts(world, "bottom") == {"main": ["a.txt"]}
    assert world.sh("git count-objects") == objects


def test_the_service_tries_the_merges_and_runs_no_merge_driver(world):
    world.sh("echo '* merge=mine' >.git/info/attributes; git config merge.mine.driver 'touch ~/ran'")
    world.new("file", "echo x >thing; git add .; git commit -qm file; echo two >a.txt; git commit -qam two")
    world.new("directory", "mkdir thing; echo x >thing/x; git add .; git commit -qm directory")
    world.sh("echo three >a.txt; git commit -qam three")
    eventually(lambda: world.sh(f"grep -ls a.txt {world.data}/cache/standing-* || true"))
    world.cli("wait", "file", "directory")
    assert conflicts(world, "file") == {"main": ["a.txt"], "directory": ["thing"]}
    assert not (world.home / "ran").exists()


@pytest.mark.contract
def test_send_then_wait_never_returns_on_the_turn_before(world):
    world.new()
    for number in range(3):
        world.cli(
            "send", "task", f"sleep 0.{number * 3}; git commit -q --allow-empty -m turn{number}; echo {number}x$?"
        )
        assert world.cli("wait", "task").stdout == "task: idle\n"
        assert world.sh("git log -1 --format=%s task") == f"turn{number}"
    assert "\n2x0\n" in world.cli("peek", "task").stdout


def test_send_gives_every_byte_and_presses_keys(world):
    text = '-n "it\'s" $HOME `id` #{pane_id} é日本 C-c Enter;'
    world.new("task", f"cat >typed.txt; {ASK}")
    world.cli("send", "task", "--", text)
    world.cli("send", "task", stdin="\ufeffone\r\ntwo\r\n")
    world.cli("send", "task", *("-k", ";", "-k", "-", "-k", "é", "-k", "enter", "-k", "ctrl+d"))
    assert world.cli("wait", "task").stdout == "task: waiting  Which database?\n"
    world.cli("send", "task", "postgres")
    world.cli("wait", "task")
    assert world.inside("cat typed.txt answer.txt") == f"{text}\none\ntwo\n;-é\npostgres"


def test_send_refuses_what_would_go_wrong(world):
    world.new()
    assert "no key 'Entr'" in world.refused("send", "task", "touch made", "--key", "Entr")
    assert "control character" in world.refused("send", "task", "x\x1b[201~touch made")
    assert "over 1 MiB" in world.refused("send", "task", stdin="x" * 5_000_000)
    world.cli("send", "task", code=2)
    world.cli("send", "task", "exit 3")
    assert world.cli("wait", "task", code=1).stdout == "task: exited, failed\n"
    assert "has exited" in world.refused("send", "task", "touch made")
    assert not (world.path("task") / "made").exists()
    world.cli("stop", "task")
    assert all("claude-safe start task" in world.refused(*args) for args in (["send", "task", "x"], ["peek", "task"]))


def test_wait_has_exit_codes_for_scripts(world):
    world.new("slow", "sleep 100")
    world.new("quick", "sleep 1")
    assert world.cli("wait", "slow", "quick", "--any").stdout == "quick: idle\n"
    late = world.cli("wait", "slow", "quick", "--timeout", "0.3", "--json", code=124)
    assert [row["name"] for row in json.loads(late.stdout)] == ["quick"] and "slow" in late.stderr
    world.cli("wait", "slow", "quick", "--for", "Working,idle", "--timeout", "0")
    assert "Did you mean 'idle'" in world.cli("wait", "slow", "--for", "idel", code=2).stderr
    hopeful, patient = (world.background("wait", "slow", "--for", state) for state in ("idle", "stopped"))
    time.sleep(0.5)
    world.cli("stop", "slow")
    assert (hopeful.wait(10), patient.wait(10)) == (1, 0)
    removed = world.background("wait", "quick", "--for", "waiting")
    time.sleep(0.5)
    world.cli("rm", "quick")
    assert (removed.wait(10), removed.stdout.read()) == (1, "quick: stopped\n")


def test_peek_shows_history_and_follows(world):
    bursts = "for n in $(seq 30); do seq ${n}001 ${n}040; sleep 0.02; done"
    world.new("task", rf"seq 500; printf '\033[31mred\033]0;title\007\n'; read x; {bursts}")
    eventually(lambda: "red" in world.cli("peek", "task").stdout)
    assert world.cli("peek", "task", "--lines", "300").stdout.split() == [*map(str, range(202, 501)), "red"]
    follower = world.background("peek", "task", "-n", "1", "--follow")
    assert follower.stdout.readline() == "red\n"
    world.cli("send", "task", "go")
    world.cli("wait", "task")
    time.sleep(0.5)
    world.cli("stop", "task")
    assert follower.wait(10) == 0
    numbers = [word for word in follower.stdout.read().split() if word.isdigit()]
    assert numbers == [f"{n}{m:03}" for n in range(1, 31) for m in range(1, 41)]


@pytest.mark.on("docker", "bubblewrap")
@pytest.mark.parametrize("rivals", [0, 2])
def test_a_pane_that_prints_without_end_is_held_back_and_loses_nothing(world, rivals):
    world.new("task", "read go; seq 999999999")
    server = world.inside("tmux display -p '#{pid}'")
    core = min(os.sched_getaffinity(0))
    for _ in range(rivals):  # they leave tmux a third of a core
        world.inside(f"taskset -pc {core} {server}; setsid -f taskset -c {core} yes >/dev/null 2>&1")
    world.cli("send", "task", "go")
    eventually(lambda: "0\n" in world.cli("peek", "task").stdout)
    ticks = f"cut -d')' -f2 /proc/{server}/stat | awk '{{print $12 + $13}}'"
    eventually(lambda: int(world.inside(f"a=$({ticks}); sleep 2; echo $(($({ticks}) - a))")) < 50, 60)
    numbers = [int(line) for line in world.cli("peek", "task", "--lines", "5000").stdout.split()[:-1]]
    assert numbers == list(range(numbers[0], numbers[0] + 4999))
    world.inside(f"kill -STOP {server}; pkill -9 python", code=None)  # as if killed during a pause
    world.cli("send", "task", "--key", "C-c")
    world.cli("wait", "task", "--timeout", "30")


def test_sync_hands_conflicts_to_the_agent(world, model):
    world.have("claude")
    world.new("task", "-a", "claude")
    world.commit_inside("a.txt", "theirs")
    world.sh("echo ours >a.txt; git commit -qam ours")
    assert "still conflict" in world.refused("sync", "task", "--resolve")
    model.cues["stopped at conflicts"] = "echo both >a.txt; git add a.txt; git commit --no-edit"
    world.cli("stop", "task")
    assert world.cli("sync", "task", "--resolve").stdout == "Synced 'task' with main.\n"
    assert '["a.txt"]' in model.turns()[-1].user_texts[-1]
    world.cli("merge", "task")
    assert world.sh("cat a.txt") == "both"


def test_a_question_that_ends_a_turn_is_shown(world, model):
    world.have("claude")
    model.replies["database"] = "I need a database.\n\nShall I use Postgres?"
    world.new("task", "add a database", "-a", "claude")
    assert world.cli("wait", "task").stdout == "task: idle  Shall I use Postgres?\n"
