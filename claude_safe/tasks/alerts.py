"""What the service needs from the user's shell, in order to notify them later."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from claude_safe.config import layers
from claude_safe.config.schema import Notify
from claude_safe.system import write_atomically
from claude_safe.tasks.record import Task


def note_terminal(data: Path) -> None:
    """The bell rings in the one that was used last."""
    with suppress(OSError):
        (data / "run/terminal").write_text(os.ttyname(2))


def terminal(data: Path) -> str:
    file = data / "run/terminal"
    return file.read_text() if file.exists() else ""


def note_variables(task: Task) -> None:
    """Beside the sockets and not in the record, since a webhook's URL is a secret."""
    given = layers.nest(layers.from_environment(lenient=True)).get("notify")
    if given:
        write_atomically(task.run_dir / "notify.json", msgspec.json.encode(given), mode=0o600)


def settings(task: Task) -> Notify:
    """The user's file as it is now, under the variables that the task was started with."""
    file, own = task.run_dir / "notify.json", layers.load(lenient=True).config.notify
    return msgspec.structs.replace(own, **msgspec.json.decode(file.read_bytes())) if file.exists() else own
