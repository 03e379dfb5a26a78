"""The host service. All servers are the test's own, in the lab's network namespace."""

import json
import os
import shutil
from ipaddress import ip_address, ip_interface

import pytest

from claude_safe.system import PACKAGE
from claude_safe.tasks.addresses import is_public
from support.terminal import eventually
from support.world import KEY

ASK = 'curl -sSN -H "x-api-key: $ANTHROPIC_API_KEY" -d {} $ANTHROPIC_BASE_URL/v1/messages'
NUMBER = 1 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])


@pytest.fixture
def keyed(world, model):
    """A task with Claude Code's login. A stand-in in the agent store saves the download."""
    world.stand_in_for_claude()
    return world


@pytest.mark.contract
def test_public_addresses_are_reached_on_80_and_443_only(world, serve):
    public = f"93.184.216.{NUMBER}"
    serve(public, 80), serve(public, 443, tls=True)
    other = serve(public, 8080)
    world.new()
    answer = json.loads(world.inside(f"head -c 3000000 /dev/zero | curl -sS --data-binary @- 'http://{public}/a?b'"))
    assert (answer["path"], answer["size"], answer["headers"]["Host"]) == ("/a?b", 3000000, public)
    assert json.loads(world.inside(f"curl -sSk https://{public}/secure"))["path"] == "/secure"
    assert world.inside(f"curl -sS http://{public}/1 http://{public}/2").count('"path"') == 2
    assert "claude-safe net allow" in world.inside(f"curl -sS http://{public}:8080/")
    assert other.seen == []


def test_the_hosts_loopback_is_denied_in_every_spelling(world, serve):
    local = serve(f"127.0.0.{NUMBER}", 80)
    world.new()
    spellings = [f"127.0.0.{NUMBER}", f"127.{NUMBER}", 0x7F000000 + NUMBER, f"0x7f.{NUMBER}", "localhost", "0.0.0.0"]
    for host in [*spellings, f"[::ffff:127.0.0.{NUMBER}]"]:
        for start in (f"GET http://{host}/", f"CONNECT {host}:80"):
            assert raw_request(world, f"{start} HTTP/1.1\r\nHost: x\r\n\r\n").startswith("HTTP/1.1 403"), start
    assert local.seen == []


def raw_request(world, text):
    script = "import socket, sys; s = socket.create_connection(('127.0.0.1', 47128)); "
    script += "s.sendall(sys.stdin.buffer.read()); print(s.recv(9999).decode())"
    return world.cli("exec", "task", "--", "python3", "-c", script, stdin=text).stdout


@pytest.mark.parametrize(
    "address",
    "10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 168.63.129.16 224.0.0.1 0.0.0.0 198.18.0.1 "
    "::1 :: fe80::1 fd00::1 ff0e::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::a00:1 8.8.4.7 2a00:1:2:3::9".split(),
)
def test_which_addresses_are_not_public(address):
    own = [ip_interface("8.8.4.1/24"), ip_interface("2a00:1:2:3::1/64")]
    assert not is_public(ip_address(address), own)
    assert all(is_public(ip_address(fine), own) for fine in ("8.8.8.8", "2a00:1:2:4::9", "64:ff9b::808:808"))


def test_the_key_is_added_over_verified_tls_and_only_below_the_base_url(keyed, serve):
    upstream = serve("127.0.0.1", 0, tls=True)
    keyed.env["ANTHROPIC_BASE_URL"] = f"https://127.0.0.1:{upstream.server_port}/company"
    keyed.new("task", "-a", "claude")
    keyed.kill_service()
    assert "CERTIFICATE_VERIFY_FAILED" in keyed.inside(ASK, env={"SSL_CERT_FILE": None})
    keyed.kill_service()
    answer = json.loads(keyed.inside(ASK + " -H 'Host: elsewhere'"))
    assert (answer["path"], answer["headers"]["x-api-key"]) == ("/company/v1/messages", KEY)
    assert answer["headers"]["Host"] == f"127.0.0.1:{upstream.server_port}"
    for start in (
        "GET /anthropic/../x",
        "GET /anthropic/%2e%2e/x",
        "GET /anthropic@x/",
        "GET /anthropic/..;/x",
        "TRACE /anthropic/v1",
    ):
        assert raw_request(keyed, f"{start} HTTP/1.1\r\nHost: x\r\n\r\n").startswith("HTTP/1.1 404")
    assert upstream.seen == ["/company/v1/messages"]


def test_a_task_without_a_key_cannot_use_anothers(keyed, model):
    keyed.new("other", "-a", "claude")
    keyed.new()
    assert "no such route" in keyed.inside("curl -sS -d {} http://127.0.0.1:47128/anthropic/v1/messages")
    assert model.requests == []


@pytest.mark.contract
def test_answers_are_streamed(keyed, model):
    keyed.new("task", "-a", "claude")
    model.flowing.clear()
    run = keyed.background("exec", "task", "--", "sh", "-c", ASK)
    assert run.stdout.readline() == "event: message_start\n"
    model.flowing.set()
    assert "message_stop" in run.stdout.read()


@pytest.mark.contract
def test_a_killed_worker_comes_back_with_the_keys(keyed, model):
    keyed.new("task", "-a", "claude")
    keyed.inside(ASK)
    keyed.kill_service("worker")
    assert "message_stop" in keyed.inside(ASK, env={"ANTHROPIC_API_KEY": None, "ANTHROPIC_AUTH_TOKEN": None})
    assert model.requests[-1].headers["x-api-key"] == KEY


@pytest.mark.contract
def test_a_lost_service_is_reported_and_start_brings_it_back(keyed, model):
    keyed.new("task", "-a", "claude")
    keyed.kill_service()
    eventually(lambda: keyed.tasks()["task"]["problems"] == ["no-gateway"])
    keyed.cli("start", "task", env={"ANTHROPIC_API_KEY": None})
    assert keyed.tasks()["task"]["problems"] == ["needs-auth"]
    keyed.cli("start", "task", env={"ANTHROPIC_API_KEY": "a-newer-key"})
    assert keyed.tasks()["task"]["problems"] == []
    keyed.inside(ASK)
    assert model.requests[-1].headers["x-api-key"] == "a-newer-key"


def test_the_key_is_in_no_process_of_the_services(keyed):
    keyed.new("task", "-a", "claude")
    for pid in keyed.service_pids():
        assert KEY not in keyed.sh(f"cat /proc/{pid}/environ /proc/{pid}/cmdline")
    assert KEY not in keyed.docker("inspect", *keyed.containers())


@pytest.mark.parametrize(
    ("request_text", "status"),
    [
        ("nonsense\r\n\r\n", 400),
        ("GET http://x:port/ HTTP/1.1\r\nHost: x\r\n\r\n", 400),
        ("GET / HTTP/1.1\r\nHost: x\r\nBig: " + "x" * 70000, 431),
        ("POST http://x/ HTTP/1.1\r\nHost: x\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
    ],
    ids=["garbage", "port", "oversized", "two-lengths"],
)
def test_bad_requests_are_refused(world, request_text, status):
    world.new()
    assert raw_request(world, request_text).startswith(f"HTTP/1.1 {status}")


@pytest.mark.on("docker", "tunnel")
def test_tasks_keep_working_through_an_upgrade(world, model):
    package = world.root / "site/claude_safe"
    shutil.copytree(PACKAGE, package)
    world.env["PYTHONPATH"] = str(package.parent)
    world.have("claude")
    model.flowing.clear()
    world.new("task", "RUN: git commit --allow-empty -m before", "-a", "claude")
    eventually(model.turns, 60)
    (old,) = world.service_pids("worker")

    shutil.rmtree(package)
    shutil.copytree(PACKAGE, package, copy_function=shutil.copy)
    world.cli("new", "other", "-d", env={"ANTHROPIC_API_KEY": None})
    eventually(lambda: len(world.service_pids("worker")) == 2)
    model.flowing.set()  # the old worker finishes the answer that it was streaming
    world.cli("wait", "task")
    world.cli("send", "task", "RUN: git commit --allow-empty -m after")
    world.cli("wait", "task")
    assert world.sh("git log --format=%s task") == "after\nbefore\nfirst"
    assert len(model.turns()) == 4
    world.cli("stop", "task")
    eventually(lambda: old not in world.service_pids("worker"))
