"""tmux inside feels like a local terminal, also over SSH and Mosh."""

import base64
import shutil

import pytest

from support.model import DONE
from support.runtimes import need
from support.sshd import Sshd
from support.terminal import eventually

# Shows the bytes that arrive, as a program does that has asked for modified keys and bracketed pastes.
KEYS = r"printf '\033[>4;2m\033[?2004h'; stty raw -echo; echo ready; cat >keys"


def copied(text):
    return b"\x1b]52;c;" + base64.b64encode(text)


def test_keys_and_pastes_arrive_once_and_whole(world):
    terminal = world.terminal("new", "task", KEYS).see("ready")
    paste = "\x1b[200~one\rtwo \x02d\x1b[201~"
    for keys in ("\x1b[13;2u", "\x10", "é", paste, "."):
        terminal.type(keys)
    got = eventually(lambda: (text := (world.path("task") / "keys").read_bytes()).endswith(b".") and text)
    assert got.replace(b"\x1b[112;5u", b"\x10").replace(b"\x1b[98;5u", b"\x02") == f"\x1b[13;2u\x10é{paste}.".encode()


def test_colour_the_status_line_copying_and_the_mouse(world):
    terminal = world.terminal("new", "task").see("task idle")
    terminal.type(r"printf '\033[38;2;1;2;3mtrue\033[m\n'; tmux set-buffer -w walrus; sleep 100" + "\r").see(
        "task working"
    )
    eventually(lambda: terminal.text and b"38;2;1;2;3m" in terminal.output and copied(b"walrus") in terminal.output)
    terminal.type("\x1b[<0;115;30M\x1b[<0;115;30m")  # a click on "leave"
    assert terminal.finish() == 0


def test_two_clients_and_a_tiny_one(world):
    first = world.terminal("new", "task").see("task idle")
    second = world.terminal("start", "task", rows=4, columns=12)
    eventually(lambda: second.text.strip())
    second.type("echo $((6*7))\r").see("42")
    second.detach()
    first.see("42").type(" ")
    eventually(lambda: first.text and world.inside("tmux display -p '#{pane_width}'") == "120")


def test_the_users_own_tmux_conf_applies(world):
    (world.home / "tmux.conf").write_text("set -g prefix C-a\r\n")
    world.configure('tmux_conf = "~/tmux.conf"')
    assert world.terminal("new", "task").see("Ctrl-a d: leave").type("\x01d").finish() == 0


@pytest.fixture
def sshd(world, model):
    need(Sshd.is_available() and shutil.which("mosh"), "sshd with Mosh")
    world.have("claude")
    with Sshd(world.root / "sshd", world.env) as server:
        yield server.wrapper(world.root / "client", "desk")


def test_start_over_ssh_lose_the_link_and_come_back_over_mosh(world, model, sshd):
    model.flowing.clear()
    command = f"cd {world.repo} && claude-safe new task -a claude 'remember the walrus'"
    first = world.terminal("-t", "desk", command, program=str(sshd)).see("remember the walrus", 60)
    eventually(model.turns)
    first.drop()
    eventually(lambda: not world.inside("tmux list-clients"))

    again = ["sh", "-c", f"cd {world.repo} && claude-safe start task"]
    options = [f"--ssh={sshd}", "--experimental-remote-ip=remote", "desk", "--"]
    phone = world.terminal(*options, *again, program="mosh", rows=22, columns=50)
    phone.see("remember the walrus").see("task working")
    assert world.inside("tmux display -p '#{pane_width}x#{pane_height}'") == "50x21"
    desk = world.terminal("start", "task").see("remember the walrus")
    model.flowing.set()
    phone.see(DONE)
    world.cli("send", "task", "RUN: touch later")
    world.cli("wait", "task")
    assert (world.path("task") / "later").exists()
    desk.see("touch later").detach()
    world.inside("tmux set-buffer -w walrus")
    eventually(lambda: phone.text and copied(b"walrus") in phone.output)
    assert phone.detach() == 0
