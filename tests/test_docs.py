"""The docs name only what exists, and their examples run."""

import re
import shlex
from pathlib import Path

import pytest

from claude_safe.cli.app import COMMANDS, build
from claude_safe.config import layers, schema
from claude_safe.tasks import fanout, listing

PAGES = [*Path().glob("*.md"), *Path("docs").glob("*.md")]
FLAG = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")
FOREIGN_FLAGS = {"--prune", "--branches", "--exclude", "--peer", "--user", "--rounds"}  # of git, and of our scripts


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", Path(page).read_text())


def spans(page):
    return re.findall(r"`([^`]+)`", re.sub(r"(?ms)^```.*?^```", "", page.read_text()))


def subcommands(command):
    names = command.list_commands(None) if hasattr(command, "list_commands") else []
    return {name: command.get_command(None, name) for name in names}


def flags(command, deep=False):
    own = {"--help", *(option for parameter in command.params for option in parameter.opts)}
    return own.union(*(flags(inner, deep) for inner in subcommands(command).values() if deep))


def resolve(words):
    command = build()
    for word in words:
        if not subcommands(command) or not re.fullmatch(r"[a-z]+", word):
            break
        assert word in subcommands(command), f"there is no `{' '.join(words)}`"
        command = subcommands(command)[word]
    return command


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_every_command_flag_and_setting_exists(page):
    lines = [*spans(page), *(line.partition(" # ")[0] for block in blocks(page, "sh") for line in block.splitlines())]
    everywhere, tables = (
        flags(build(), deep=True) | FOREIGN_FLAGS,
        {key.partition(".")[0] for key in schema.settings() if "." in key},
    )
    for text in (" ".join(line.split()) for line in lines):
        ours = re.search(r"(?:^|&& |-- |scripts/)claude-safe (.*)", text)
        words = (ours[1] if ours else text).partition(" -- ")[0]
        if ours or words.partition(" ")[0] in COMMANDS:
            assert set(FLAG.findall(words)) <= flags(resolve(words.split())), text
        elif text.startswith("--"):
            assert FLAG.match(text) is None or FLAG.match(text)[0] in everywhere, text
        elif (key := re.fullmatch(r"((\w+)\.\w+)( = .*)?", text)) and key[2] in tables and not text.endswith(".toml"):
            layers.find(key[1])


def test_the_cheat_sheet_has_every_command_with_its_own_flags():
    text = Path("CHEATSHEET.md").read_text()
    assert [name for name in COMMANDS if f"`claude-safe {name}" not in text] == []
    for first, second in re.findall(r"(?m)^\| (`claude-safe.*?) \| (.*) \|$", text):
        commands = [resolve(span.split()) for span in re.findall(r"`claude-safe([^`]*)`", first)]
        named = {flag for span in re.findall(r"`(-[^`]*)`", second) for flag in FLAG.findall(span)}
        assert named <= set().union(*map(flags, commands)), first


def test_every_problem_is_explained():
    text = Path("docs/troubleshooting.md").read_text()
    assert [name for name in listing.PROBLEMS if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / file if file else page).read_text()
        assert anchor in [
            "",
            *(re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in re.findall(r"(?m)^#+ (.*)", text)),
        ]


def test_the_toml_examples_load(tmp_path):
    examples = [block for page in PAGES for block in blocks(page, "toml")]
    for text in examples:
        (tmp_path / "example.toml").write_text(text)
        assert fanout.parse(text, "example.toml") if "[[task]]" in text else layers.read(tmp_path / "example.toml")
    assert len(examples) > 5


@pytest.mark.parametrize(
    ("page", "number"),
    [("README.md", 1), ("docs/supervising.md", 0), ("docs/supervising.md", 1), ("docs/network.md", 0)],
)
def test_the_sessions_run(world, model, site, page, number):
    world.have("claude")
    world.env["CLAUDE_SAFE_AGENT"] = "claude"
    model.cues["race"] = "echo fixed >auth.txt"
    if "network" in page:
        world.new("task", "-a", "shell")
        world.inside("curl -s http://one.example")
    for line in blocks(page, "sh")[number].splitlines():
        _, *words = shlex.split(line, comments=True)
        if words[0] in ("diff", "merge"):  # as a person would
            world.cli("wait", *[word for word in words[1:] if word in world.tasks()])
        world.cli(*words, *["--yes"] * ("--seen" in words))
    assert (
        not any("merge" in line for line in blocks(page, "sh")[number].splitlines())
        or world.sh("cat auth.txt") == "fixed"
    )
