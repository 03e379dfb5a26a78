"""The questions of `install`."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import questionary

from claude_safe import agents
from claude_safe.cli import output, shells
from claude_safe.config import dirs, edit, layers, shell_tool
from claude_safe.errors import Error
from claude_safe.sandbox import choice
from claude_safe.tasks import agent, auth
from claude_safe.tasks.context import Context
from claude_safe.text import printable

# ~/.cargo itself holds registry tokens.
TOOLCHAINS = ("~/.nvm", "~/.pyenv", "~/.rustup", "~/.cargo/bin", "~/.local/share/mise", "/home/linuxbrew/.linuxbrew")


class Questions(NamedTuple):
    take_defaults: bool

    def confirm(self, question: str, default: bool = True) -> bool:
        return default if self.take_defaults else bool(questionary.confirm(question, default).unsafe_ask())

    def one(self, question: str, choices: list[str], default: str) -> str:
        options = list(dict.fromkeys([*choices, default]))
        return default if self.take_defaults else str(questionary.select(question, options, default).unsafe_ask())

    def some(self, question: str, choices: list[str], defaults: tuple[str, ...]) -> tuple[str, ...]:
        boxes = [questionary.Choice(one, checked=one in defaults) for one in dict.fromkeys([*defaults, *choices])]
        return defaults if self.take_defaults else tuple(questionary.checkbox(question, boxes).unsafe_ask())


def run(ctx: Context, ask: Questions) -> None:
    """Nothing is written before the last answer."""
    values, current = layers.read(dirs.user_file()), layers.load().config
    working = _working_runtimes(ctx)
    logins = {status.agent: status.source for status in auth.statuses(ctx) if status.source}
    output.line(f"Runtimes found: {', '.join(working) or 'none'}")
    output.line(f"Logins found: {', '.join(f'{name} ({source})' for name, source in logins.items()) or 'none'}")

    values["runtime"] = ask.one("Where should tasks run?", ["auto", *working], values.get("runtime", "auto"))
    default = values.get("agent") or current.agent or next(iter(logins), agents.DEFAULT)
    values["agent"] = ask.one("Which agent by default?", agents.names(current), agents.find(default, current).name)
    toolchains = [entry for entry in TOOLCHAINS if dirs.expand(entry).is_dir()]
    if toolchains and (values["runtime"] == "bubblewrap" or working == ["bubblewrap"]):
        question = "Which toolchains may tasks read?"
        values["bubblewrap.toolchains"] = ask.some(question, toolchains, current.bubblewrap.toolchains)
    for file in shell_tool.files(ctx.checkout):
        _offer_import(file, values, ask)
    shell = shells.current()
    completes = shell and ask.confirm(f"Set up completion for {shell}?")
    prepares = ask.confirm("Get the sandbox and the agent ready now?")

    if backup := edit.replace(dirs.user_file(), values):
        output.line(f"Your earlier settings are in {backup}")
    output.line(f"Settings: {dirs.user_file()}")
    if shell and completes:
        output.line(f"Completion, from your next shell on: {shells.install(shell)}")
    if prepares:
        _prepare(ctx)
    if values["agent"] not in ("shell", *logins):
        output.line(agents.find(values["agent"], current).login_hint)
    output.line('Start a task with: claude-safe new NAME "the prompt"')


def _offer_import(file: Path, values: layers.Values, ask: Questions) -> None:
    """From the shell tool of the same name. --yes takes nothing that opens the boundary."""
    found, skipped = shell_tool.read(file)
    found = {key: value for key, value in found.items() if key not in values}
    if not found or not ask.confirm(printable(f"Import settings from {file}?")):
        return
    for key, value in found.items():
        line = printable(f"{key} = {edit.shown(value)}")
        if shell_tool.opens_boundary(key) and not ask.confirm(
            f"{line} opens the boundary, for every repo. Take it?", False
        ):
            skipped.append(key)
        else:
            values[key] = value
            output.line(f"Imported {line}")
    if skipped:
        output.line(f"Not imported: {', '.join(skipped)}")


def _working_runtimes(ctx: Context) -> list[str]:
    found = []
    for name in ("docker", "podman", "bubblewrap"):
        with suppress(Error):
            found.append(choice.reopen(name, "", ctx.store.root).name)
    return found


def _prepare(ctx: Context) -> None:
    config = layers.load().config
    ctx.store.prepare()
    runtime = choice.choose(config, ctx.say)
    runtime.build(config, list(agents.PROGRAMS), ctx.say, fresh=False)
    base = runtime.prepare(config, list(agents.PROGRAMS), ctx.say)
    agent.install(config, config.agent, base, ctx.say)
