"""Tells the user of one event, in each way that they have set up. The agent's words stay text in all of them."""

import html
import json
import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from claude_safe.config.schema import Notify
from claude_safe.tasks import alerts
from claude_safe.tasks.record import Task
from claude_safe.text import printable

SECONDS = 10
APPLESCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")


class Event(NamedTuple):
    task: Task
    kind: str  # waiting, finished or failed
    detail: str

    @property
    def title(self) -> str:
        verb = "is waiting" if self.kind == "waiting" else f"has {self.kind}"
        return printable(f"{Path(self.task.checkout).name}: {self.task.label} {verb}")

    @property
    def message(self) -> str:
        return self.title + printable(self.detail and f". {self.detail}")


def deliver(event: Event) -> None:
    settings = alerts.settings(event.task)
    for name, way in WAYS.items():
        if getattr(settings, name) and event.kind in settings.on:
            try:
                way(event, settings)
            except (OSError, subprocess.SubprocessError) as error:  # their texts would hold the secret URL
                logging.warning("notify.%s failed for %s: %s", name, event.task.id, type(error).__name__)


def _ring(event: Event, settings: Notify) -> None:
    path = alerts.terminal(Path(event.task.data))
    if os.path.exists(path) and os.stat(path).st_uid == os.getuid():  # it may be another user's by now
        with open(os.open(path, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK), "wb") as terminal:
            terminal.write(b"\a")


def _run(argv: list[str], env: dict[str, str] | None = None) -> None:
    quiet = subprocess.DEVNULL
    subprocess.run(argv, env=env, cwd=Path.home(), stdin=quiet, stdout=quiet, stderr=quiet, timeout=SECONDS, check=True)


def _desktop(event: Event, settings: Notify) -> None:
    body = printable(event.detail)
    if sys.platform == "darwin":
        _run(["osascript", *(word for line in APPLESCRIPT for word in ("-e", line)), "--", event.title, body])
    elif shutil.which("notify-send"):  # it reads backslashes, and its server reads markup
        text = html.escape(body, quote=False).replace("\\", "\\\\")
        _run(["notify-send", "--app-name=claude-safe", "--", event.title, text])


def _command(event: Event, settings: Notify) -> None:
    told = {"TASK": event.task.name, "EVENT": event.kind, "MESSAGE": event.message}
    _run(["sh", "-c", settings.command], {**os.environ, **{f"CLAUDE_SAFE_{name}": told[name] for name in told}})


def _post(url: str, body: bytes, content_type: str) -> None:
    import requests

    requests.post(url, body, headers={"Content-Type": content_type}, timeout=SECONDS).raise_for_status()


def _ntfy(event: Event, settings: Notify) -> None:
    _post(settings.ntfy, event.message.encode(), "text/plain; charset=utf-8")


def _webhook(event: Event, settings: Notify) -> None:
    """`text` is what Slack and Mattermost show. They would make links and mentions of the agent's words."""
    body = {"text": event.title, "task": event.task.name, "event": event.kind, "detail": event.detail}
    _post(settings.webhook, json.dumps(body | {"checkout": event.task.checkout}).encode(), "application/json")


WAYS: dict[str, Callable[[Event, Notify], None]] = {
    "bell": _ring,
    "desktop": _desktop,
    "command": _command,
    "ntfy": _ntfy,
    "webhook": _webhook,
}
