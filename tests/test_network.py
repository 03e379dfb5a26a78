"""Policy, secrets, ports and forwards. Every server is the test's own, in the lab's namespace."""

import base64
import glob
import json
import socket
import subprocess
import urllib.request

import pytest

from support.model import DONE
from support.runtimes import need
from support.terminal import eventually
from support.world import FIND_KEY, KEY

PUBLIC, PRIVATE = "93.184.216.200", "10.99.0.200"
both_ways = pytest.mark.on("docker", "tunnel")


def reaches(world, url, name="task"):
    return world.cli("exec", name, "--", "curl", "-sfS", "--noproxy", "", url, code=None).returncode == 0


def log(world, *args):
    return [(e["host"], e["port"], e["verdict"]) for e in json.loads(world.cli("net", "log", "--json", *args).stdout)]


@pytest.mark.contract
def test_a_denial_tells_what_to_ask_and_allow_acts_at_once(world, serve):
    serve(PUBLIC, 443, tls=True)
    world.configure('[network]\nmode = "allowlist"\nallow = ["*.one.example"]')
    world.new(), world.new("other")
    assert reaches(world, "https://sub.one.example") and not reaches(world, "https://one.example")
    answer = world.inside("python3 -c 'import urllib.request as u; u.urlopen(\"https://two.example\")' 2>&1 || true")
    assert "denied: two.example, one.example" in world.cli("ls").stdout
    world.sh(answer.rpartition("Ask the user to run: ")[2].rstrip(">"))
    assert reaches(world, "https://two.example") and not reaches(world, "https://two.example", "other")
    assert world.tasks()["task"]["denied"] == ["one.example"]
    assert log(world, "task", "--denied") == [("one.example", 443, "denied"), ("two.example", 443, "denied")]


def test_narrower_rules_win_and_deny_ends_open_connections(world, serve):
    serve(PUBLIC, 80)
    other = world.make_repo("other")
    world.new()
    world.cli("net", "deny", "*.example", "--everywhere", cwd=other)
    assert not reaches(world, "http://one.example") and not reaches(world, "http://ONE.example./")
    world.cli("net", "allow", "https://One.Example/path")
    assert reaches(world, "http://one.example")
    held = world.background(
        "exec", "task", "--", "sh", "-c", "echo go; sleep 99 | claude-safe-connect one.example 80 | (cat; echo cut)"
    )
    held.stdout.readline()
    eventually(lambda: world.inside("pgrep -f [c]onnect") and reaches(world, "http://one.example"))
    world.cli("net", "deny", "one.example", "--task", "task")
    assert held.stdout.readline() == "cut\n"
    held.kill()
    world.cli("net", "forget", "one.example", "--task", "task")
    assert reaches(world, "http://one.example")
    assert [rule["scope"] for rule in json.loads(world.cli("net", "rules", "--json").stdout)] == [
        "this repo",
        "everywhere",
    ]
    assert "not a host" in world.refused("net", "allow", "two words")


def test_names_that_resolve_to_private_addresses_need_an_allow(world, serve):
    inner, local = serve(PRIVATE, 80), serve("127.0.0.200", 80)
    serve(PRIVATE, 8080), serve("93.184.216.201", 80)
    world.configure('[network]\nallow = ["*:*", "loopback.example"]')
    world.new()
    assert reaches(world, "http://mixed.example")
    for url in ("http://intranet.example", "http://loopback.example", f"http://{PRIVATE}", "http://[::1]"):
        assert not reaches(world, url)
    assert inner.seen == local.seen == []
    assert "on your private network" in world.cli("net", "allow", "intranet.example:8080", "127.0.0.200").stdout
    assert reaches(world, "http://intranet.example:8080") and reaches(world, "http://127.0.0.200")
    assert not reaches(world, "http://intranet.example")


def test_a_name_that_turns_private_after_it_was_allowed_stays_denied(world, serve):
    inner = serve(PRIVATE, 80)
    world.new()
    (world.root / "hosts").write_text(f"{PUBLIC} intranet.example\n")
    world.run(
        [
            "unshare",
            "-rm",
            "sh",
            "-ec",
            f"mount --bind {world.root}/hosts /etc/hosts; claude-safe net allow intranet.example",
        ]
    )
    assert not reaches(world, "http://intranet.example") and inner.seen == []


def test_seen_hosts_become_the_allowlist_and_the_log_has_no_secret(world, serve):
    serve(PUBLIC, 80)
    world.new()
    following = world.background("net", "log", "--follow")
    world.inside(f"curl -s -u me:{KEY} 'http://one.example/{KEY}?{KEY}'")
    assert "task  allowed  one.example:80  sent " in following.stdout.readline()
    following.kill()
    assert KEY not in next(world.data.glob("tasks/*/net.log")).read_text()
    assert "  one.example\n" in world.refused("net", "allow", "--seen")
    world.cli("net", "allow", "--seen", "--yes")
    world.new("strict", env={"CLAUDE_SAFE_NETWORK_MODE": "allowlist"})
    assert reaches(world, "http://one.example", "strict") and not reaches(world, "http://two.example", "strict")


def test_the_log_is_bounded_and_a_flood_starves_no_other_task(world, serve):
    serve(PUBLIC, 80)
    world.new(), world.new("other")
    flood = """
import socket, sys
for number in range(8000):
    with socket.create_connection(("127.0.0.1", 47128)) as one:
        one.sendall(b"CONNECT %s.%d:1 HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n" % (b"x" * 200, number)); one.recv(99)
held = [socket.create_connection(("127.0.0.1", 47128)) for _ in range(400)]
print(held[-1].recv(12).decode(), flush=True); sys.stdin.read()"""
    run = world.background("exec", "task", "--", "python3", "-c", flood, stdin=subprocess.PIPE)
    assert reaches(world, "http://one.example", "other")
    assert run.stdout.readline() == "HTTP/1.1 503\n"
    assert reaches(world, "http://one.example", "other")
    run.communicate()
    assert sum(path.stat().st_size for path in world.data.glob("tasks/*/net.log*")) < 2.1 * 2**20


@pytest.mark.contract
def test_a_secret_is_real_only_on_its_hosts_and_never_in_the_clear(world, serve):
    secure, plain = serve(PUBLIC, 443, tls=True), serve(PUBLIC, 80)
    world.configure('[secrets]\nGH_TOKEN = ["one.example"]\nUNSET = ["two.example"]')
    assert "left out: UNSET" in world.cli("new", "task", env={"GH_TOKEN": KEY}).stderr
    world.new("other")
    curl = 'curl -sS -o /dev/null -H "Authorization: Bearer $GH_TOKEN" -H "Origin: $GH_TOKEN"'
    world.inside(f"{curl} https://one.example -H 'Host: two.example'")
    assert (secure.headers[0]["Authorization"], secure.headers[0]["Host"]) == (f"Bearer {KEY}", "one.example")
    assert KEY not in secure.headers[0]["Origin"]
    world.inside("curl -so /dev/null -u me:$GH_TOKEN https://one.example")
    assert base64.b64decode(secure.headers[-1]["Authorization"].split()[1]).decode() == f"me:{KEY}"
    assert "password=claude-safe-place" in world.inside("printf 'url=https://one.example\\n' | git credential fill")

    secure.headers.clear()
    world.inside(f"{curl} https://two.example; {curl} http://one.example; {curl} -p http://one.example")
    world.inside(f"{curl} --location-trusted 'https://one.example/redirect?https://two.example/'")
    placeholder = world.inside("echo $GH_TOKEN")
    world.inside(f"curl -sS -H 'Authorization: {placeholder}' https://one.example", "other")
    assert (len(secure.headers), len(plain.headers)) == (3, 2) and KEY not in str(secure.headers + plain.headers)
    assert world.inside(FIND_KEY, stdin=KEY) == ""


@both_ways
def test_forward_brings_a_real_postgresql_in(world):
    programs = sorted(glob.glob("/usr/lib/postgresql/*/bin"))
    need(programs, "PostgreSQL")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    control = f"{programs[-1]}/pg_ctl -s -D ~/db -l ~/db.log"
    world.sh(f"{programs[-1]}/initdb -N -A trust -U me ~/db; {control} -o '-p {port} -k \"\"' start")
    try:
        world.configure(f'[network]\nforward = ["5432:localhost:{port}"]')
        assert "Open to this task: port 5432" in world.cli("new", "task").stderr
        query = r"""
import socket, struct
server = socket.create_connection(("localhost", 5432)); hello = b"\0\3\0\0user\0me\0database\0postgres\0\0"
sql = b"select 'tusks=' || 6 * 7\0"
server.sendall(struct.pack("!I", len(hello) + 4) + hello + b"Q" + struct.pack("!I", len(sql) + 4) + sql + b"X\0\0\0\4")
print(server.makefile("rb").read())"""
        assert "tusks=42" in world.cli("exec", "task", "--", "python3", "-c", query).stdout
        assert not reaches(world, f"http://localhost:{port}")
    finally:
        world.sh(f"{control} -m immediate stop")


@pytest.mark.contract
def test_port_brings_servers_out_each_on_a_free_port(world):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    for name in ("one", "two"):
        world.new(name, f"echo {name} >index.html; python3 -m http.server -b 127.0.0.1 {port}")
        eventually(
            lambda name=name: not world.cli("exec", name, "--", "curl", "-s", f"localhost:{port}", code=None).returncode
        )
    urls = {name: world.cli("port", name, port).stdout.strip() for name in ("one", "two")}
    assert urls["one"] == f"http://127.0.0.1:{port}" != urls["two"]
    assert [urllib.request.urlopen(url).read() for url in urls.values()] == [b"one\n", b"two\n"]
    assert not reaches(world, urls["two"], "one")
    world.cli("port", "one", port, "--close")
    with pytest.raises(OSError):
        urllib.request.urlopen(urls["one"])


@pytest.mark.on("bubblewrap")
def test_on_the_hosts_network_tasks_keep_their_own_keys(world, model, serve):
    local = serve("127.0.0.1", 0)
    world.have("claude")
    world.configure('[network]\nmode = "host"')
    for name in ("one", "two"):
        done = world.cli("new", name, "-a", "claude", "hello", env={"ANTHROPIC_API_KEY": name})
        assert "the host network. The agent keeps its permission prompts" in done.stderr
    eventually(lambda: {turn.headers["x-api-key"] for turn in model.turns()} == {"one", "two"}, 60)
    assert "bypass" not in world.inside("tmux capture-pane -p", "one")
    assert world.inside(f"curl -so /dev/null 127.0.0.1:{local.server_port}; echo $https_proxy", "one") == ""
    assert "needs an engine" in world.refused("new", "three", env={"CLAUDE_SAFE_NETWORK_MODE": "bridge"})


@pytest.mark.on("rootless-docker", "podman")  # their `host` is the lab's network, and not the machine's
def test_an_engine_gets_the_mode(world):
    mode = "host" if world.runtime == "podman" else "bridge"
    world.new(env={"CLAUDE_SAFE_NETWORK_MODE": mode})
    assert world.docker("inspect", "--format={{.HostConfig.NetworkMode}}", *world.containers()) == mode


@both_ways
def test_the_agents_retry_succeeds_when_the_worker_dies_in_mid_answer(world, model):
    world.have("claude")
    model.flowing.clear()
    world.new("task", "-a", "claude", "hello")
    eventually(model.turns, 60)
    world.kill_service("worker")
    eventually(lambda: len(model.turns()) > 1, 60)
    model.flowing.set()
    world.terminal("start", "task").see(DONE, 60)
