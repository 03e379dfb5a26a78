"""The table of commands."""

import importlib
from typing import Any

import typer
from typer.core import TyperGroup

from claude_safe.cli import launch
from claude_safe.cli.common import TYPER

# Each command's module and function. Only the one that runs is loaded.
COMMANDS = {
    "new": "new:new",
    "start": "launch:start",
    "attach": "launch:attach",
    "stop": "remove:stop",
    "rm": "remove:rm",
    "restore": "remove:restore",
    "ls": "look:ls",
    "dash": "look:dash",
    "peek": "look:peek",
    "path": "look:path",
    "shell": "drive:shell",
    "exec": "drive:execute",
    "send": "converse:send",
    "wait": "converse:wait",
    "port": "net:port",
    "net": "net:net",
    "diff": "review:diff",
    "open": "review:open_task",
    "merge": "land:merge",
    "sync": "land:sync",
    "pr": "land:pr",
    "undo": "land:undo",
    "prune": "remove:prune",
    "auth": "auth:auth",
    "update": "auth:update",
    "image": "image:image",
    "shims": "shims:shims",
    "config": "settings:config",
    "trust": "settings:trust",
    "doctor": "upkeep:doctor",
    "install": "upkeep:install",
    "uninstall": "upkeep:uninstall",
    "completion": "upkeep:completion",
}


class Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        module, _, name = COMMANDS[cmd_name].partition(":")
        found = getattr(importlib.import_module(f"claude_safe.cli.{module}"), name)
        if isinstance(found, typer.Typer):
            return typer.main.get_group(found)
        single = typer.Typer(add_completion=False, **TYPER)
        single.command(cmd_name)(found)
        return typer.main.get_command(single)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from claude_safe.errors import suggest

            ctx.fail(
                f"There is no command {args[0]!r}. {suggest(args[0], COMMANDS, 'A prompt goes after `new NAME`.')}"
            )
        return super().resolve_command(ctx, args)


def build() -> Any:
    app = typer.Typer(
        cls=Commands, add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}, **TYPER
    )
    app.callback(invoke_without_command=True)(launch.in_place)
    return typer.main.get_command(app)


def run(args: list[str]) -> None:
    typer.completion.completion_init()  # type: ignore[attr-defined]
    # The parser would mix the words after `--` with our own arguments.
    cut = args.index("--") if "--" in args else len(args)
    build()(args[:cut], prog_name="claude-safe", obj=args[cut + 1 :])
