"""Runs the repo's check on a merge's result, inside the sandbox."""

import io
from pathlib import Path

from claude_safe.errors import Error
from claude_safe.git import copied
from claude_safe.guest import layout
from claude_safe.system import Say
from claude_safe.tasks.record import Task
from claude_safe.tasks.target import Proposal

CANNOT_RUN = (126, 127)
MAX_LINE = 4096


class _Lines(io.BytesIO):
    """Says each line as it arrives."""

    def __init__(self, say: Say) -> None:
        super().__init__()
        self.say = say
        self.rest = b""

    def write(self, data: bytes) -> int:  # type: ignore[override]
        *lines, rest = (self.rest + data).split(b"\n")
        self.rest = rest[:MAX_LINE]
        for line in lines:
            self.say("  " + line[:MAX_LINE].decode(errors="replace").rstrip())
        return len(data)


def run(task: Task, proposal: Proposal, command: str, hook: Path | None, say: Say) -> bool:
    """The command, or else the pre-commit hook. Raises if it fails, and returns whether the hook ran."""
    if not command and not hook:
        return False
    say(f"Checking the result in the sandbox, with {command or 'your pre-commit hook'}")
    if (view := task.views[0]).is_copied:
        both = [proposal.before, view.shared.commit(view.ref("agreed"))]
        copied.send(view, task.door.run, [view.shared.scaffold(proposal.tree, both)])
    script = f"{layout.INBOX}/guest/check.sh"
    argv = [
        "sh",
        script,
        task.views[0].private_inside,
        proposal.before,
        proposal.tree,
        "command" if command else "hook",
    ]
    text, output = hook.read_bytes() if hook and not command else command.encode(), _Lines(say)
    done = task.door.with_patience(None).run(argv, text, output)
    output.write(b"\n" if output.rest else b"")
    if done.returncode and (command or done.returncode not in CANNOT_RUN):
        cause = f"The check failed with status {done.returncode}. Nothing has changed."
        raise Error(
            cause, "Fix that in the task, or give --no-check.", done.stderr.decode(errors="replace").splitlines()
        )
    if done.returncode:
        say("The sandbox lacks what that hook needs. Set `check` to a command that it can run.")
    return not command and not done.returncode
