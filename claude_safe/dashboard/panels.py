"""What the dashboard shows of the selected task. Each runs in a thread, and all of it is text from the sandbox."""

import itertools
import re
import time
from collections import deque

from rich.text import Text

from claude_safe.tasks import traffic
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.text import PATCH_COLOURS, VERDICT_COLOURS, megabytes, printable

MAX_LINES = 1500
MAX_COLUMNS = 1000
COLOUR = re.compile(r"(\x1b\[[0-9;]{0,64}m)")
RUN = re.compile(r"([─━▄▀╌ ])\1{9,}")
OTHER_STYLES = re.compile(r"\x1b\[[0-9;:]*m|\x1b\]8;[^\x1b]*\x1b\\")  # such as links, which tmux also gives


def screen(task: Task, pane_id: str, width: int) -> str:
    """With its colours, and nothing else that a terminal would obey."""
    from claude_safe.sandbox.screen import Screen

    def cleaned(line: str) -> str:
        if len(COLOUR.sub("", line)) > width:  # rules and padding that were drawn for a wider terminal would wrap
            line = RUN.sub(lambda run: run[0][: width // 4 if run[1] == " " else width - 1], line)
        pieces = COLOUR.split(line[: MAX_COLUMNS * 20])
        return "".join(one if at % 2 else printable(OTHER_STYLES.sub("", one)) for at, one in enumerate(pieces))

    return "\n".join(map(cleaned, Screen(task.door, pane_id).lines(coloured=True)[-200:]))


def diff(ctx: Context, task: Task) -> Text:
    from claude_safe.tasks.diff import review, warnings

    found = review(ctx, task, None, ())
    changes = found.changes()
    notes = [*warnings(*found[:4]), *(f"{change.path}  ({change.flag})" for change in changes if change.flag)]
    patch = (line[:MAX_COLUMNS].decode(errors="replace").rstrip("\r\n") for line in found.patch(changes))
    lines = list(itertools.islice(itertools.chain((f"! {note}" for note in notes), patch), MAX_LINES))
    if len(lines) == MAX_LINES:
        lines.append(f"! There is more: claude-safe diff {task.name}")
    styled = (Text(printable(line.expandtabs(4)), PATCH_COLOURS.get(line[:1], "")) for line in lines)
    return Text("\n").join(styled) if lines else Text(f"{found.target.branch} has all of it.")


class Network:
    def __init__(self, task: Task) -> None:
        self.reader = traffic.Reader(task)
        self.entries: deque[traffic.Entry] = deque(maxlen=200)

    def text(self) -> Text:
        self.entries += self.reader.more()
        lines = (
            Text.assemble(
                time.strftime("%H:%M:%S ", time.localtime(entry.time)),
                (f"{entry.verdict:<8}", VERDICT_COLOURS.get(entry.verdict, "")),
                printable(entry.pattern),
            )
            for entry in self.entries
        )
        return Text("\n").join(lines) if self.entries else Text("No connection has ended yet.")


class Meter:
    SECONDS = 2

    def __init__(self, task: Task) -> None:
        self.door = task.door.with_patience(5)
        self.last = 0.0, 0.0  # when, and the processor time until then
        self.said = ""

    def text(self) -> str:
        if (passed := time.monotonic() - self.last[0]) >= self.SECONDS:
            used = self.door.usage()
            share = f"{min(max(used.seconds - self.last[1], 0) / passed, 999):.0%}" if self.last[0] else "…"
            self.last = time.monotonic(), used.seconds
            self.said = f"CPU {share} · {megabytes(used.memory)}" + f" · {used.tokens:,} tokens" * bool(used.tokens)
        return self.said
