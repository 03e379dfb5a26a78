"""Seeded fuzzing of each parser that reads from a sandbox. tests/test_mux.py has the tunnel's."""

import asyncio
import socket
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from claude_safe.config.schema import Network
from claude_safe.errors import Error
from claude_safe.git.view import object_id
from claude_safe.guest import sockets, wire
from claude_safe.sandbox.door import Door
from claude_safe.service import credentials
from claude_safe.service.fetch import Fetcher
from claude_safe.service.gateway import Gateway
from claude_safe.tasks.record import Route, Task
from claude_safe.text import printable

WORDS = [
    "GET ",
    "CONNECT ",
    "POST ",
    "http://",
    "/",
    "key",
    "x.example",
    "[",
    "]",
    ":",
    "80",
    "99999",
    "@",
    "%",
    "\xff",
]
WORDS += [" HTTP/1.1\r\n", "Host: x\r\n", "Content-Length: 3\r\n", "Transfer-Encoding: chunked\r\n", "\r\n", "\x1b"]
SOUP = st.lists(st.sampled_from(WORDS), max_size=14).map("".join)
REQUESTS = SOUP | st.builds("{}{} HTTP/1.1\r\nHost: x\r\n\r\n".format, st.sampled_from(WORDS[:3]), SOUP)


def offline_task(data):
    """It may reach nothing, so no request leaves this process."""
    task = Task(id="fuzz-000000", name="fuzz", kind="raw", created=0, data=data, path="/", checkout="/", agent="shell")
    task.network = Network(mode="allowlist")
    task.live_dir.mkdir(parents=True)
    task.save()
    return task


def answer_of(serve, data):
    async def converse():
        ours, theirs = socket.socketpair()
        with ours:
            ours.sendall(data)
            ours.shutdown(socket.SHUT_WR)
            await asyncio.wait_for(serve(*await asyncio.open_connection(sock=theirs)), 5)
            await asyncio.sleep(0)
            return ours.recv(65536)

    return asyncio.run(converse())


@settings(max_examples=600)
@given(REQUESTS)
def test_the_gateway_refuses_anything_cleanly(text):
    with tempfile.TemporaryDirectory() as data:
        answer = answer_of(Gateway(offline_task(data), credentials.Keyring()).serve, text.encode("latin-1"))
    assert answer == b"" or answer.startswith((b"HTTP/1.1 4", b"HTTP/1.1 501"))
    assert b"\x1b" not in answer


@given(
    st.binary()
    | st.builds('{{"view": {}, "remote": "o", "wanted": ["{}"]}}\n'.format, st.integers(), st.text("a-\\n")).map(
        str.encode
    )
)
def test_a_bad_fetch_request_gets_no_answer(data):
    with tempfile.TemporaryDirectory() as directory:
        assert answer_of(Fetcher(offline_task(directory)).serve, data) == b""


FRAMES = st.builds(
    lambda kind, data: wire.HEADER.pack(kind, len(data)) + data, st.integers(0, 8), st.binary(max_size=5)
)
HELLO = b'{"state": "idle", "pane": true, "refusal": ""}'


@given(st.lists(FRAMES | st.binary(max_size=6) | st.just(wire.HEADER.pack(0, len(HELLO)) + HELLO), max_size=4))
def test_any_answer_at_the_door_is_a_result_or_our_own_error(pieces):
    def guest(listener):
        with listener.accept()[0] as host:
            host.sendall(b"".join(pieces))
            host.shutdown(socket.SHUT_WR)
            host.makefile("rb").read()

    with tempfile.TemporaryDirectory() as directory, sockets.listen(f"{directory}/door") as listener:
        sockets.spawn(guest, listener)
        with suppress(Error):
            assert 0 <= Door(Path(directory), 2).run(["true"]).returncode <= 255


@given(
    st.lists(st.sampled_from(["/", "models", ".", "..", "%2e", "%2E", "%2f", "\\", ";", "?"]), max_size=8).map("".join)
)
def test_a_key_never_goes_on_a_path_that_climbs(rest):
    route = Route("", "", "", "", (), ("/models*",), "", "", "")
    if credentials.covers(route, b"GET", f"/models{rest}"):
        assert ".." not in unquote(rest.partition("?")[0]).replace("\\", "/").split("/")[1:]


@given(st.text())
@example("\x1b]52;c;evil\x07\x9b2J\u202e")
def test_shown_text_has_no_controls(text):
    assert not any(ord(c) < 32 or 127 <= ord(c) < 160 or c == "\u202e" for c in printable(text))


@pytest.mark.parametrize("text", ["", "HEAD", "--upload-pack=x", "a" * 39, "a" * 40 + "\n", "a" * 40 + "^{}"])
def test_only_an_id_passes_for_an_id(text):
    with pytest.raises(Error):
        object_id(text)
