"""The user's set-up, agents of their own, versions and shims."""

import hashlib
import io
import json
import os
import platform
import tarfile
import zipfile

import pytest

from claude_safe.agents.claude import Claude
from claude_safe.system import write_files
from support.model import DONE
from support.terminal import eventually
from support.world import FIND_KEY, KEY

MCP_SERVER = """\
import json, sys
tools = [{"name": "tusks", "inputSchema": {"type": "object"}}]
about = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {**about, "tools": tools}}), flush=True)
"""


def hook(command):
    return {"hooks": [{"type": "command", "command": command}]}


def test_claudes_set_up_follows_without_secrets_or_what_needs_the_host(world, model):
    world.have("claude")
    market = world.home / ".claude/plugins/marketplaces/mine"
    settings = {
        "env": {"GREETING": "hello", "MY_TOKEN": KEY},
        "hooks": {"SessionStart": [hook("sh ~/.claude/hooks/start.sh"), hook("~/bin/notify")]},
        "permissions": {"deny": ["Read(~/.aws/**)"], "allow": [f"Bash(curl -H 'Authorization: Bearer {KEY}':*)"]},
    }
    servers = {
        "local": {"command": "python3", "args": [f"{world.home}/.claude/scripts/server.py"]},
        "keyed": {"type": "http", "url": "https://one.example", "headers": {"X-Api-Key": KEY}},
        "odd": {"type": "http", "url": "https://one.example/s/NzQ3ZjE2YjgtYWJjZC00ZWY5LTg3/mcp"},
        "flagged": {"command": "npx", "args": ["server", "--token", KEY]},
    }
    plugins = {"name": "mine", "owner": {"name": "me"}, "plugins": [{"name": "tool", "source": "./tool"}]}
    files = {
        ".claude/settings.json": "\ufeff" + json.dumps(settings, indent=1).replace("\n", "\r\n"),
        ".claude.json": json.dumps({"mcpServers": servers, "primaryApiKey": KEY, "projects": {"/other": {"a": KEY}}}),
        ".claude/hooks/start.sh": "echo $GREETING >started",
        ".claude/scripts/server.py": MCP_SERVER,
        ".claude/agents/helper.md": "---\nname: helper\ndescription: Polishes tusks\n---\nPolish.",
        ".claude/commands/ship.md": "---\ndescription: Ships tusks\n---\nShip.",
        ".claude/skills/one/.env": KEY,
        ".claude/projects/other/talk.jsonl": KEY,
        ".ssh/id_ed25519": KEY,
        f"{market}/.claude-plugin/marketplace.json": json.dumps(plugins),
        f"{market}/tool/.claude-plugin/plugin.json": '{"name": "tool"}',
        f"{market}/tool/skills/carve/SKILL.md": "---\ndescription: Carves tusks\n---\nCarve.",
    }
    write_files(world.home, files)
    world.sh(f"{world.data}/agents/claude-*/bin/claude plugin marketplace add {market}", world.root)
    world.sh(f"{world.data}/agents/claude-*/bin/claude plugin install tool@mine", world.root)
    world.sh("cd ~/.claude/skills; ln -s ~ home; ln -s ~/.ssh keys; ln -s . loop; ln -s gone broken")

    notices = world.cli("new", "task", "-a", "claude", "hello").stderr
    for dropped in (
        "env.MY_TOKEN",
        "~/bin/notify",
        "mcpServers.keyed",
        "mcpServers.flagged",
        "mcpServers.odd",
        "one/.env",
        "skills/keys",
    ):
        assert dropped in notices
    assert KEY not in notices
    sent = json.dumps(eventually(model.turns, 60)[0].body)
    assert all(f"{verb} tusks" in sent for verb in ("Polishes", "Ships", "Carves"))
    assert "local: python3" in world.inside("claude mcp list | grep Connected")
    assert world.inside(f"cat started; {FIND_KEY.replace('-rl', '-Rl')}", stdin=KEY) == "hello"
    world.inside("grep -q aws ~/.claude/settings.json; ! touch ~/.claude/hooks/start.sh; ls ~/.claude/projects | wc -l")

    world.sh("echo 'echo changed >started' >~/.claude/hooks/start.sh; rm ~/.claude/commands/ship.md")
    assert "left out" not in world.cli("new", "second", "-a", "claude").stderr
    eventually(lambda: world.inside("cat started; ls ~/.claude/commands; true", "second", code=None) == "changed")


def test_a_broken_settings_file_is_named(world, model):
    write_files(world.home, {".claude/settings.json": "{broken"})
    assert "settings.json cannot be read" in world.refused("new", "task", "-a", "claude")


def archive(world, name, kind=tarfile.REGTYPE):
    content, path = b"Always whisper.", world.home / "assets.tar.gz"
    with tarfile.open(path, "w:gz") as file:
        member = tarfile.TarInfo(name)
        member.type, member.size = kind, len(content) * (kind == tarfile.REGTYPE)
        file.addfile(member, io.BytesIO(content))
    world.configure(
        f'[agents.pi]\nassets = "{path}"\nassets_sha256 = "{hashlib.sha256(path.read_bytes()).hexdigest()}"'
    )
    return path


def test_pis_asset_archive_is_pinned_and_stays_in_its_directory(world, model):
    world.have("pi")
    before = world.traces()
    for name, kind in (("../escape", tarfile.REGTYPE), ("/escape", tarfile.REGTYPE), ("skills", tarfile.SYMTYPE)):
        archive(world, name, kind)
        assert "could leave its directory" in world.refused("new", "task", "-a", "pi")
    archive(world, "APPEND_SYSTEM.md").write_bytes(b"tampered")
    assert "has the checksum" in world.refused("new", "task", "-a", "pi")
    assert world.traces() == before
    archive(world, "APPEND_SYSTEM.md")
    world.terminal("new", "task", "-a", "pi", "@someone, hello").see(DONE, 60)
    assert "Always whisper." in json.dumps(model.turns()[0].body)
    assert "@someone, hello" in model.turns()[0].user_texts[-1]


OWN_AGENT = """
[agents.echoer]
install = '''printf '#!/bin/sh\\necho "$@" >>calls; curl -sSH "Authorization: $ECHO_KEY" https://one.example/' \\
    >"$PREFIX/bin/echoer"; chmod +x "$PREFIX/bin/echoer"'''
command = "echoer --yes"
prompt = "--message {prompt}"
resume = "--again"
secrets = { ECHO_KEY = ["one.example"] }
"""


@pytest.mark.on("docker", "bubblewrap")
def test_an_agent_of_the_users_own(world, serve):
    server = serve("93.184.216.200", 443, tls=True)
    world.configure(OWN_AGENT)
    assert "Export ECHO_KEY" in world.refused("new", "task", "-a", "echoer")
    world.env["ECHO_KEY"] = KEY
    path = world.new("task", "-a", "echoer", "it's $(id)")
    world.await_state("exited")
    world.cli("stop", "task")
    assert "Installing" not in world.cli("start", "task").stderr
    world.await_state("exited")
    assert (path / "calls").read_text() == "--yes --message it's $(id)\n--yes --again\n"
    assert server.headers[0]["Authorization"] == KEY
    assert world.inside(FIND_KEY, stdin=KEY) == ""
    world.configure(OWN_AGENT.replace("printf", "exit 3; printf"))
    assert "Installing the agent failed" in world.refused("new", "other", "-a", "echoer")


def release(world, version, script):
    """A wheel in the user's index, as its maker would publish it."""
    world.env["PIP_FIND_LINKS"] = str(world.root)
    with zipfile.ZipFile(
        world.root / f"claude_agent_sdk-{version}-py3-none-manylinux_2_17_{platform.machine()}.whl", "w"
    ) as wheel:
        wheel.writestr("claude_agent_sdk/_bundled/claude", f"#!/bin/sh\n{script}\n")
        wheel.writestr(
            f"claude_agent_sdk-{version}.dist-info/METADATA",
            f"Metadata-Version: 2.1\nName: claude-agent-sdk\nVersion: {version}\n",
        )
        wheel.writestr(f"claude_agent_sdk-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\n")


def test_update_rollback_and_pins(world, model):
    def version_of(name):
        world.new(name, "-a", "claude")
        return world.inside("claude", name)

    release(world, Claude.version, "echo tested")
    assert version_of("first") == "tested"
    release(world, "9.0", "echo newer")
    assert f"from {Claude.version} to 9.0" in world.cli("update").stdout
    assert (world.inside("claude", "first"), version_of("second")) == ("tested", "newer")
    release(world, "9.1", "exit 1")
    assert "Nothing has changed" in world.refused("update", "claude")
    assert version_of("third") == "newer"
    world.cli("update", "claude", "--rollback")
    assert version_of("fourth") == "tested"
    world.cli("config", "set", "agents.claude.version", "9.0")
    assert version_of("fifth") == "newer"
    assert "pinned" in world.cli("update").stdout


def test_shims(world, model):
    release(world, Claude.version, 'echo "sandboxed $CLAUDE_SAFE_TASK $3"')
    world.sh("""mkdir ~/bin; printf '#!/bin/sh\\necho host "$@"; [ "$1" != update ]' >~/bin/claude; chmod +x ~/bin/*""")
    world.env |= {"SHELL": "/bin/bash", "PATH": f"{world.home}/bin:{os.environ['PATH']}"}
    world.cli("shims", "install")

    def typed(line, code=0):
        return world.run(["bash", "-c", f". ~/.bashrc; {line}"], code=code).stdout

    assert typed("claude direct -p") == "host -p\n"
    assert typed("claude --models") == "sandboxed app --models\n"
    release(world, "9.0", 'echo "updated $CLAUDE_SAFE_TASK"')
    assert typed("claude update", code=1).startswith("host update\nclaude went from")
    world.terminal("-c", ". ~/.bashrc; claude", program="bash").see("updated app").see("Ctrl-b d")

    foreign = world.config.with_name("shims") / "pi"
    foreign.write_text("mine")
    assert str(foreign) in world.refused("shims", "install")
    world.cli("shims", "uninstall")
    assert (typed("claude"), foreign.read_text()) == ("host\n", "mine")
