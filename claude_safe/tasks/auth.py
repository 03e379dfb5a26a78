"""Signing in and out."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from claude_safe import agents
from claude_safe.config import vault
from claude_safe.errors import Error
from claude_safe.sandbox import terminal
from claude_safe.tasks import agent, logins, throwaway
from claude_safe.tasks.context import Context
from claude_safe.tasks.store import hold


class Status(Struct, frozen=True):
    agent: str
    source: str  # empty when there is no credential
    readable_inside: bool
    hint: str = ""


def statuses(ctx: Context) -> list[Status]:
    return [_status(ctx, name) for name in agents.names(ctx.config) if name != "shell"]


def _status(ctx: Context, name: str) -> Status:
    try:
        login = logins.require(ctx.config, name)
    except Error as error:
        return Status(name, "", False, error.remedy if "no key" in error.cause else f"{error.cause} {error.remedy}")
    return Status(name, login.source, login.is_readable_inside)


def variable_for(ctx: Context, name: str) -> str:
    """An agent stands for its key."""
    variable = agents.find(name, ctx.config).key_variable if name.islower() else name
    if not variable.isidentifier():
        raise Error(f"'{name}' has no key.", "Give an agent, or a variable such as GH_TOKEN.")
    return variable


def add(ctx: Context, variable: str, value: str) -> str:
    """Running tasks whose key is lost or refused take it at once. Returns where it is kept."""
    if not value or len(value.split()) != 1 or not value.isprintable():
        raise Error("That is not a key: it is empty, or has blanks in it.", "Give the key alone.")
    place = vault.add(variable, value)
    for task in ctx.store.tasks():
        if task.running:
            with suppress(Error), hold(task):
                logins.renew(task, ctx.config_for(task))
    return place


def sign_in(ctx: Context, name: str) -> None:
    """Through the agent's own flow, in a sandbox. The host's login is never touched."""
    found = agents.find(name, ctx.config)
    with (
        tempfile.TemporaryDirectory() as empty,
        throwaway.sandbox(ctx.config, Path(empty).resolve(), ctx.say, name, found.signing_in()) as (task, kit),
    ):
        agent.provide(task, ctx.config, name, kit.base, ctx.say)
        code = terminal.join(task.door, found.sign_in, {})
    if code:
        raise Error(f"{name} did not sign in.", "Try again.")


def remove(ctx: Context, name: str) -> bool:
    shared = logins.shared_dir(ctx.config, name)
    had_shared = name in agents.names(ctx.config) and shared.is_dir() and any(shared.iterdir())
    for path in shared.iterdir() if had_shared else ():  # the directory itself is mounted in running tasks
        path.unlink() if path.is_symlink() or not path.is_dir() else shutil.rmtree(path)
    return vault.remove(variable_for(ctx, name)) or had_shared
