"""The dashboard, through Textual's pilot and in a real tmux."""

import asyncio
import os

import pytest

from claude_safe.dashboard.app import Dashboard
from claude_safe.tasks.context import open_context
from support.terminal import eventually

ASK = 'echo "waiting [bold]Which[/] one?" >$CLAUDE_SAFE_STATE; read -r answer; echo "$answer" >answer.txt'


class Driver:
    def __init__(self, pilot):
        self.pilot = pilot
        self.press = pilot.press

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.pilot.app.screen._compositor.render_strips())

    async def see(self, text, is_there=True):
        for _ in range(600):
            if (text in self.text) == is_there:
                return
            await self.pilot.pause(0.05)
        raise AssertionError(f"waited in vain for {text!r} on:\n{self.text}")

    async def click(self, text):
        await self.see(text)
        row, line = next((row, line) for row, line in enumerate(self.text.split("\n")) if text in line)
        await self.pilot.click(offset=(line.index(text), row))


@pytest.fixture
def drive(world, monkeypatch):
    def run(script, size=(80, 24)):
        async def session():
            async with Dashboard(open_context(print)).run_test(size=size, notifications=True) as pilot:
                await script(Driver(pilot))

        with monkeypatch.context() as patch:
            for name in set(os.environ) - set(world.env):
                patch.delenv(name)
            for name, value in world.env.items():
                patch.setenv(name, value)
            patch.chdir(world.repo)
            asyncio.run(session())

    return run


def test_a_task_from_its_start_to_the_trash(world, drive):
    async def script(dash):
        await dash.see("There are no tasks")
        await dash.press("n")
        await dash.see("Start a task")
        await dash.press(*"a..b", "enter", *ASK, "enter", "enter")
        await dash.see("cannot be a task's name")
        await dash.press(*"task", "enter", "enter", "enter")
        await dash.see("asks: [bold]Which[/] one?")
        await dash.see("CPU")
        await dash.press("a")
        await dash.see("A message")
        await dash.press(*"quinces", "enter")
        await dash.see("+1 -0")
        await dash.press("2")
        await dash.see("+quinces")
        world.sh("git commit -q --allow-empty -m later")
        await dash.see("↓1")
        await dash.press("y")
        await dash.see("Synced 'task'")
        await dash.press("m")
        await dash.see("Land 1 file of 'task' on main?")
        await dash.press("down", "enter")
        await dash.see("Merged 'task'")
        await dash.press("s")
        await dash.click("Stop it")
        await dash.see("stopped")
        await dash.press("x")
        await dash.click("Remove it")
        await dash.see("There are no tasks")

    drive(script)
    assert world.sh("git show HEAD:answer.txt") == "quinces"
    assert not world.tasks()


def test_what_destroys_asks_first_and_enter_declines(world, drive):
    world.new("task", "echo x >new.txt")

    async def script(dash):
        for key, question in {"x": "Unmerged: 1 uncommitted file", "s": "Stop 'task'?", "m": "Land 1 file"}.items():
            for answer in ("enter", "escape"):
                await dash.press(key)
                await dash.see(question)
                await dash.press(answer)
                await dash.see(question, is_there=False)
        await dash.press("x")
        await dash.see("Unmerged")  # and leave with the question open

    drive(script)
    assert world.tasks()["task"]["state"] == "idle" and world.sh("git log --format=%s") == "first"


def test_on_a_phone_with_the_mouse_it_allows_a_denied_host(world, drive, site):
    world.configure('[network]\nmode = "allowlist"\n')
    world.new("first")
    world.new("second", "echo on-its-screen; curl -s http://one.example >/dev/null")

    async def script(dash):
        await dash.click("second")
        await dash.see("on-its-screen")
        await dash.click("Network")
        await dash.see("denied  one.example")
        await dash.click("allow")
        await dash.see("Let 'second' reach")
        await dash.press("down", "enter")
        await dash.see("allowed")
        assert all(word in dash.text for word in ("attach", "quit"))

    drive(script, size=(40, 20))
    assert "task second" in world.cli("net", "rules").stdout


def test_in_tmux_it_attaches_and_comes_back(world):
    world.new("task", r"printf 'hello \033]8;;http://evil.example\033\\there\033]8;;\033\\\n'")
    tmux = f"tmux -S {world.root}/tmux"
    outer = world.terminal(
        "-c", f"{tmux} new 'claude-safe dash; echo ended $?; sleep 100'", program="sh", rows=25, columns=80
    )
    try:
        outer.see("hello there").type("\r").see("Ctrl-b Ctrl-b d: leave").see("task idle")
        outer.type("sleep 100\r").see("task working").type("\x02\x02d").see("1 Screen").see("working")
        eventually(lambda: "$ sleep 100" in outer.text)
        outer.type("q").see("ended 0")
        assert b"evil.example" not in outer.output.partition(b"leave")[0]
    finally:
        world.sh(f"{tmux} kill-server")


def test_without_a_terminal_it_prints_once(world):
    world.new()
    assert world.cli("dash").stdout.splitlines()[1].startswith("task  idle")
