"""The questions of `install`."""

from contextlib import suppress
from typing import Any

import questionary

from claude_safe import agents
from claude_safe.cli import output, shells
from claude_safe.config import dirs, edit, layers, shell_tool
from claude_safe.errors import Error
from claude_safe.sandbox import runtime as runtimes
from claude_safe.sandbox.runtime import Runtime
from claude_safe.tasks import agent, auth
from claude_safe.tasks.context import Context
from claude_safe.text import printable

# ~/.cargo itself holds registry tokens.
TOOLCHAINS = ("~/.nvm", "~/.pyenv", "~/.rustup", "~/.cargo/bin", "~/.local/share/mise", "/home/linuxbrew/.linuxbrew")


def run(ctx: Context, take_defaults: bool) -> None:
    """Nothing is written before the last answer."""

    def answer(question: Any, default: Any) -> Any:
        return default if take_defaults else question(default).unsafe_ask()

    values, current = layers.read(dirs.user_file()), layers.load().config
    working = _working_runtimes(ctx)
    ready = [status for status in auth.statuses(ctx) if status.source]
    output.line(f"Runtimes found: {', '.join(working) or 'none'}")
    output.line(f"Logins found: {', '.join(f'{status.agent} ({status.source})' for status in ready) or 'none'}")

    choices = list(dict.fromkeys(["auto", *working, values.get("runtime", "auto")]))
    values["runtime"] = answer(
        lambda d: questionary.select("Where should tasks run?", choices, d), values.get("runtime", "auto")
    )
    default_agent = agents.find(
        values.get("agent") or current.agent or (ready[0].agent if ready else agents.DEFAULT), current
    ).name
    values["agent"] = answer(
        lambda d: questionary.select("Which agent by default?", agents.names(current), d), default_agent
    )
    if (values["runtime"] if values["runtime"] != "auto" else next(iter(working), "")) == "bubblewrap":
        listed = current.bubblewrap.toolchains
        if offered := [entry for entry in dict.fromkeys((*listed, *TOOLCHAINS)) if dirs.expand(entry).is_dir()]:
            boxes = [questionary.Choice(entry, checked=entry in listed) for entry in offered]
            question = "Which toolchains may tasks read?"
            values["bubblewrap.toolchains"] = tuple(answer(lambda d: questionary.checkbox(question, boxes), listed))
    _offer_import(ctx, values, take_defaults)
    shell = shells.current()
    completes = shell and answer(lambda d: questionary.confirm(f"Set up completion for {shell}?", d), True)
    prepares = answer(lambda d: questionary.confirm("Get the sandbox and the agent ready now?", d), True)

    if backup := edit.replace(dirs.user_file(), values):
        output.line(f"Your earlier settings are in {backup}")
    output.line(f"Settings: {dirs.user_file()}")
    if shell and completes:
        output.line(f"Completion, from your next shell on: {shells.install(shell)}")
    if prepares:
        _prepare(ctx)
    if values["agent"] not in ("shell", *(status.agent for status in ready)):
        output.line(agents.find(values["agent"], current).login_hint)
    output.line('Start a task with: claude-safe new NAME "the prompt"')


def _offer_import(ctx: Context, values: layers.Values, take_defaults: bool) -> None:
    """From the shell tool of the same name. --yes takes nothing that opens the boundary."""
    for file in shell_tool.files(ctx.checkout):
        found, skipped = shell_tool.read(file)
        found = {key: value for key, value in found.items() if key not in values}
        if not found or not (take_defaults or questionary.confirm(f"Import settings from {file}?").unsafe_ask()):
            continue
        for key, value in found.items():
            line = printable(f"{key} = {edit.shown(value)}")
            question = (
                questionary.confirm(f"{line} opens the boundary, for every repo. Take it?", default=False)
                if not take_defaults
                else None
            )
            if not shell_tool.opens_boundary(key) or (question and question.unsafe_ask()):
                values[key] = value
                output.line(f"Imported {line}")
            else:
                skipped.append(key)
        if skipped:
            output.line(f"Not imported: {', '.join(skipped)}")


def _working_runtimes(ctx: Context) -> dict[str, Runtime]:
    found = {}
    for name in runtimes.NAMES:
        with suppress(Error):
            found[name] = runtimes.reopen(name, "", ctx.store.root)
    return found


def _prepare(ctx: Context) -> None:
    config = layers.load().config
    ctx.store.prepare()
    base = runtimes.choose(config, ctx.say).prepare(config, list(agents.PROGRAMS), ctx.say)
    agent.install(config, config.agent, base, ctx.say)
