"""Commands that set up, check and take away claude-safe itself."""

import sys
from typing import Annotated, Literal

import typer

from claude_safe.cli import ask, output
from claude_safe.cli.common import DryRun, Json, On, Yes, context
from claude_safe.errors import Error

MARKS = {"ok": ("ok  ", "green"), "warning": ("warn", "yellow"), "failed": ("FAIL", "red")}


def install(yes: Annotated[bool, typer.Option("--yes", "-y", help="Take the defaults.")] = False) -> None:
    """Choose defaults, set up completion, build the image.

    It is optional: the first task works without it. Run it again to change your choices.

    \b
    Example:
      claude-safe install --yes
    """
    if not yes and not ask.is_possible():
        raise Error("install asks questions, and there is no terminal.", "Give --yes to take the defaults.")
    from claude_safe.cli import wizard

    wizard.run(context(), wizard.Questions(take_defaults=yes))


def uninstall(
    yes: Yes = False,
    force: Annotated[bool, typer.Option("--force", help="Delete unmerged work too, without asking.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Delete every task, and all else that claude-safe made.

    Your repos and your own branches stay.

    \b
    Example:
      claude-safe uninstall --dry-run
    """
    from claude_safe.cli import shells, shims
    from claude_safe.tasks import uninstall

    ctx = context(settled=not dry_run)
    found = uninstall.inventory(ctx)
    tasks = [
        (f"{'removed ' * bool(task.removed)}task {task.name} in {task.checkout}", task.unmerged) for task in found.tasks
    ]
    output.line("This would delete:" if dry_run else "This deletes:")
    for item in [
        *(text + f", with {', '.join(work)}" * bool(work) for text, work in tasks),
        *found.paths,
        *shells.installed(),
        *shims.directory().glob("*"),
    ]:
        output.line(f"  {item}")
    output.line("  claude-safe's containers, images and stored keys, and its refs in your repos")
    if dry_run:
        return
    if (unmerged := [text for text, work in tasks if work]) and not force:
        ask.confirm("Some of it is unmerged work:", unmerged, "Delete that for good?", "Merge it, or give --force.")
    elif not yes and not force:
        ask.confirm("That cannot be undone.", [], "Delete it all?", "Give --yes to go ahead.")
    shells.uninstall()
    shims.remove()
    uninstall.uninstall(ctx, found)
    output.line("Done. Remove the program itself as you installed it.")


def doctor(on: On = None, json: Json = False) -> None:
    """Check the set-up, and demonstrate the boundary.

    It starts a throwaway task, and exits with 1 if anything fails.

    \b
    Example:
      claude-safe doctor
    """
    from claude_safe.tasks import doctor

    findings: list[doctor.Finding] = []
    for finding in doctor.examine(context(settled=False, lenient=True, machine=on)):
        if not json:
            name = "" if findings and findings[-1].check == finding.check else finding.check
            output.line(MARKS[finding.status], f" {name:<9}{finding.detail}")
            if finding.remedy:
                output.line(f"{'':14}{finding.remedy}")
        findings.append(finding)
    if json:
        output.json(findings)
    raise typer.Exit(any(finding.status == "failed" for finding in findings))


def completion(shell: Annotated[Literal["bash", "zsh", "fish"], typer.Argument(help="Your shell.")]) -> None:
    """Print the completion script for a shell.

    \b
    Example:
      eval "$(claude-safe completion bash)"
    """
    from claude_safe.cli import shells

    sys.stdout.write(shells.script(shell))
