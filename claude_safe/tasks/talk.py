"""Reads an agent's screen and types to it, without attaching."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from claude_safe.errors import Error
from claude_safe.sandbox.door import Hello
from claude_safe.sandbox.screen import Screen, key_name
from claude_safe.system import Say, locked, unheard
from claude_safe.tasks import power
from claude_safe.tasks.record import Task

MAX_TEXT = 1 << 20
ECHO_SECONDS = 2
LOAD_SECONDS = 20
DIALOG_SECONDS = 1  # from an agent's hook until its dialog is drawn and takes keys
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # these could end the paste, and go on as keys


def _greeting(task: Task, say: Say = unheard) -> Hello:
    hello = power.answering(task, say)
    if not hello or not hello.pane:
        raise Error(f"No agent is running in {task.label}.", f"Start it with: claude-safe start {task.name} -d")
    return hello


def peek(task: Task, count: int | None, follow: bool = False, say: Say = unheard) -> Iterator[str]:
    """The screen, or the last lines with its history. With `follow`, each line that then appears or changes."""
    screen = Screen(task.door, _greeting(task, say).pane_id)
    yield from screen.lines(count)[-count:] if count else screen.lines()
    with suppress(Error):  # the task has stopped
        yield from screen.new_lines() if follow else ()


def send(task: Task, text: str, keys: Sequence[str] = (), say: Say = unheard) -> None:
    """The text and Enter, and then the keys. From here on the task is `working`, until the agent has answered."""
    text, keys = _checked(text), [key_name(key) for key in keys]
    hello = _greeting(task, say)
    with locked(task.run_dir / "typing"):
        while text and hello.starting and hello.state == "working":
            time.sleep(0.05)
            hello = _greeting(task)
        if text and hello.state == "exited":  # its pane holds a shell, which would run the text
            remedy = f"Resume it with `claude-safe stop {task.name}`, then `claude-safe start {task.name} -d`."
            raise Error(f"The agent of {task.label} has exited.", remedy)
        screen = Screen(task.door, hello.pane_id)
        if hello.starting and hello.state == "idle":
            left = min(hello.since + LOAD_SECONDS - time.time(), LOAD_SECONDS)
            screen.await_interface(left, calm=0.02 if task.agent == "shell" else 0.4)
        if hello.state == "waiting":
            time.sleep(min(max(hello.since + DIALOG_SECONDS - time.time(), 0), DIALOG_SECONDS))
        if text:
            _submit(task, screen, text)
        for key in keys:
            hello = _greeting(task)
            if key == "Enter" or (hello.state == "waiting" and (len(key) == 1 or key == "Escape")):
                screen.note_sent(hello.state)
            screen.press(key)
            time.sleep(0.05 * (len(keys) > 1))  # or Escape and a letter would be one key


def _checked(text: str) -> str:
    text = text.replace("\r\n", "\n").rstrip("\n")
    if len(text) > MAX_TEXT:
        raise Error(f"The text is over {MAX_TEXT >> 20} MiB.", "Put it in a file in the task, and name that file.")
    if found := CONTROLS.search(text):
        raise Error(f"The text holds the control character {found[0]!a}.", "Take it out, or press keys with --key.")
    return text


def _submit(task: Task, screen: Screen, text: str) -> None:
    """A menu ignores pasted text, and Enter would then choose its first entry, which is Yes."""
    state, before = _greeting(task).state, _squeezed(screen)
    if state == "waiting" and len(text) == 1:
        screen.note_sent(state)
        screen.press(text)
        time.sleep(0.3)
        now = _squeezed(screen)
        if now != before and now.replace(text.lower(), "") == before.replace(text.lower(), ""):  # it was no menu
            screen.press("Enter")
        return
    screen.paste(text)
    is_taken = _await_echo(screen, before, text)
    now = _greeting(task).state
    if now == "waiting" and not (is_taken and state == "waiting"):
        remedy = f"See the choices with `claude-safe peek {task.name}`. Send one's number, or --key Escape."
        raise Error(f"{task.label} is showing a menu, so the text was not sent.", remedy)
    screen.note_sent(now)
    screen.press("Enter")


def _squeezed(screen: Screen) -> str:
    """Without what wrapping adds."""
    return re.sub(r"[\s│┃]", "", "".join(screen.lines())).lower()


def _await_echo(screen: Screen, before: str, text: str) -> bool:
    """Agents show a long paste as a note, such as [Pasted text]."""
    signs, deadline = ("".join(text.split())[-16:].lower(), "[paste"), time.monotonic() + ECHO_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.03)
        now = _squeezed(screen)
        if any(now.count(sign) > before.count(sign) for sign in signs):
            time.sleep(0.15)  # or Enter counts as part of the paste
            return True
    return False
