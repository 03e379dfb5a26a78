"""Commands for a task's network."""

import gc
import json as jsonlib
import time
from typing import TYPE_CHECKING, Annotated

import typer

from claude_safe.cli import ask, output
from claude_safe.cli.common import TYPER, Json, Name, Yes, context
from claude_safe.errors import Error
from claude_safe.text import VERDICT_COLOURS

if TYPE_CHECKING:
    from claude_safe.tasks.context import Context
    from claude_safe.tasks.traffic import Entry

net = typer.Typer(name="net", add_completion=False, no_args_is_help=True, **TYPER)
Hosts = Annotated[
    list[str] | None, typer.Argument(help="Such as example.com, *.example.com or example.com:22.", show_default=False)
]
ForTask = Annotated[str | None, typer.Option("--task", metavar="NAME", help="For one task, not this repo.")]
Everywhere = Annotated[bool, typer.Option("--everywhere", help="For every repo.")]


@net.callback()
def group() -> None:
    """See and change what tasks may reach.

    \b
    Example:
      claude-safe net log --denied
    """


@net.command()
def log(
    name: Annotated[
        str | None, typer.Argument(help="Without one, all of this repo's tasks.", show_default=False)
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on showing new ones.")] = False,
    denied: Annotated[bool, typer.Option("--denied", help="Only those that were denied.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON; with --follow, one object a line.")] = False,
) -> None:
    """Show the connections that have ended.

    \b
    Example:
      claude-safe net log fix-auth --follow
    """
    import msgspec

    from claude_safe.tasks import traffic

    ctx, readers = context(settled=False), dict[str, traffic.Reader]()
    chosen = ctx.find(name) if name else None
    gc.enable()
    while True:
        tasks = [chosen] if chosen else ctx.tasks()
        fresh = [entry for task in tasks for entry in readers.setdefault(task.id, traffic.Reader(task)).more()]
        entries = sorted((e for e in fresh if not denied or e.verdict == "denied"), key=lambda entry: entry.time)
        if json and not follow:
            output.json(entries)
        for entry in entries if follow or not json else []:
            output.line(jsonlib.dumps(msgspec.to_builtins(entry))) if json else _show(entry)
        if not follow:
            return
        time.sleep(0.2)


def _show(entry: "Entry") -> None:
    when = time.strftime("%m-%d %H:%M:%S", time.localtime(entry.time))
    size = f"  sent {entry.sent:,}, received {entry.received:,}" * (entry.verdict in ("allowed", "keyed"))
    output.line(
        f"{when}  {entry.task}  ",
        (f"{entry.verdict:<9}", VERDICT_COLOURS.get(entry.verdict, "")),
        f"{entry.host}:{entry.port}{size}",
    )


def _change(
    ctx: "Context",
    hosts: list[str] | None,
    task: str | None,
    everywhere: bool,
    allow: bool | None,
    public: bool = False,
) -> None:
    from claude_safe.tasks import network

    if not hosts or (task and everywhere):
        raise typer.BadParameter("Give at least one HOST, and at most one of --task and --everywhere.")
    patterns, chosen = [network.pattern(host) for host in hosts], ctx.find(task) if task else None
    new = [] if allow is None else [network.rule(one, allow, may_be_private=not public) for one in patterns]
    network.set_rules(ctx, network.scope(ctx, chosen, everywhere), patterns, new)
    where = f"for {chosen.label}" if chosen else "everywhere" if everywhere else "for this repo"
    for rule in new:
        private = ", on your private network," * rule.private
        output.line(f"{rule.pattern}{private} is {'allowed' if allow else 'denied'} {where}.")


@net.command()
def allow(
    hosts: Hosts = None,
    task: ForTask = None,
    everywhere: Everywhere = False,
    seen: Annotated[bool, typer.Option("--seen", help="Those that this repo's tasks have used.")] = False,
    yes: Yes = False,
) -> None:
    """Let tasks reach a host, at once.

    \b
    Examples:
      claude-safe net allow registry.corp.example
      claude-safe net allow --seen
    """
    from claude_safe.tasks import network

    ctx = context()
    if seen:
        if not (hosts := [*(hosts or []), *network.seen(ctx)]):
            raise Error("This repo's tasks have reached no host yet.", "Run one in public mode first.")
        if not yes:
            ask.confirm("This repo's tasks have used:", hosts, "Allow them all?", "Give --yes to allow them all.")
    _change(ctx, hosts, task, everywhere, True, public=seen)
    if seen and ctx.config.network.mode != "allowlist":
        output.note("To allow nothing else: claude-safe config set network.mode allowlist")


@net.command()
def deny(hosts: Hosts = None, task: ForTask = None, everywhere: Everywhere = False) -> None:
    """Keep tasks from a host, and end their connections to it.

    \b
    Example:
      claude-safe net deny '*.tracker.example' --everywhere
    """
    _change(context(), hosts, task, everywhere, False)


@net.command()
def forget(hosts: Hosts = None, task: ForTask = None, everywhere: Everywhere = False) -> None:
    """Take back an allow or a deny.

    \b
    Example:
      claude-safe net forget registry.corp.example
    """
    _change(context(), hosts, task, everywhere, None)


@net.command("rules")
def show_rules(json: Json = False) -> None:
    """List what allow and deny have set here. The first that matches wins.

    \b
    Example:
      claude-safe net rules
    """
    from claude_safe.tasks import network, rules

    ctx = context(settled=False)
    files = {f"task {task.name}": rules.of_task(task) for task in ctx.tasks()}
    files |= {"this repo": network.scope(ctx, None, False)} if ctx.repo or ctx.here or ctx.in_place_task() else {}
    files |= {"everywhere": network.scope(ctx, None, True)}
    found = [
        (scope, "allow" if r.allow else "deny", r.pattern) for scope, file in files.items() for r in rules.read(file)
    ]
    if json:
        output.json([dict(zip(("scope", "verdict", "host"), row, strict=True)) for row in found])
    else:
        output.table(("SCOPE", "VERDICT", "HOST"), found) if found else output.line("There are no rules.")


def port(
    name: Name,
    number: Annotated[int, typer.Argument(metavar="PORT", min=1, max=65535, help="On the sandbox's localhost.")],
    close: Annotated[bool, typer.Option("--close", help="Take it away again.")] = False,
) -> None:
    """Bring a task's server out to your localhost.

    It prints the address, with another port if that one is taken.

    \b
    Example:
      claude-safe port fix-auth 3000
    """
    from claude_safe.tasks import network

    ctx = context()
    task = ask.which_task(ctx, name)
    network.close_port(task, number) if close else output.line(
        f"http://127.0.0.1:{network.open_port(ctx, task, number)}"
    )
