"""Adds a real key to a request. This is the one place that does."""

import asyncio
import base64
import binascii
import re
import ssl
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from claude_safe import agents
from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.service.dial import Refusal
from claude_safe.tasks import authority
from claude_safe.tasks.record import Route

Headers = list[tuple[bytes, bytes]]
# Only these, since a server may echo any other.
CARRIERS = (b"authorization", b"x-api-key", b"api-key", b"x-goog-api-key", b"private-token", b"x-auth-token")
# A server may resolve dot segments, escaped or not, to a path that the key is not for.
CLIMBING = re.compile(r"(?i)(^|/|%2f|\\|%5c)(\.|%2e){1,2}($|/|%2f|\\|%5c|;)")
CALM = 30  # seconds between renewals that a 401 asks for, so that a sandbox cannot burn through them


def covers(route: Route, method: bytes, path: str) -> bool:
    path = path.partition("?")[0]
    if method.upper() in (b"TRACE", b"TRACK") or CLIMBING.search(path):  # these two would echo the key
        return False
    return not route.paths or any(fnmatchcase(path, pattern) for pattern in route.paths)


class Keyring:
    def __init__(self) -> None:
        self.keys: dict[str, str] = {}  # by fingerprint
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._renewed: dict[str, float] = {}

    async def add(self, route: Route, headers: Headers) -> Headers:
        if route.fingerprint not in self.keys:
            raise Refusal(503, "The host no longer holds this task's key. Ask the user to run `claude-safe start`.")
        value = self.keys[route.fingerprint]
        if not route.header and not route.renewed_by:
            swap = route.placeholder.encode(), value.encode()
            return [(name, _swapped(text, *swap) if name.lower() in CARRIERS else text) for name, text in headers]
        ours = await self._live(route, None) if route.renewed_by else {route.header: value}
        added = [(name.encode(), text.encode()) for name, text in ours.items() if text]
        return [header for header in headers if header[0].lower() not in (*CARRIERS, *dict(added))] + added

    async def _live(self, route: Route, rejected: dict[str, str] | None) -> dict[str, str]:
        """One at a time, so that five tasks with an expired token cause one refresh."""
        agent = agents.find(route.renewed_by, Config())
        async with self._turns[route.renewed_by]:
            try:
                return await asyncio.to_thread(agent.headers, self.keys[route.fingerprint], rejected)
            except Error as error:
                raise Refusal(401, f"{error.cause} {error.remedy}") from None
            except OSError as error:
                raise Refusal(502, f"The login could not be renewed: {error}.") from None

    async def renew(self, route: Route, sent: Headers) -> None:
        """After a 401, so that the agent's retry succeeds."""
        if route.renewed_by and time.monotonic() - self._renewed.get(route.renewed_by, -CALM) >= CALM:
            self._renewed[route.renewed_by] = time.monotonic()
            with suppress(Refusal):
                current = await self._live(route, None)
                if all((name.encode(), text.encode()) in sent for name, text in current.items() if text):
                    await self._live(route, current)


def _swapped(text: bytes, placeholder: bytes, value: bytes) -> bytes:
    """git and others send it as the password in Basic authentication."""
    scheme, _, encoded = text.partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(binascii.Error):
            return scheme + b" " + base64.b64encode(base64.b64decode(encoded).replace(placeholder, value))
    return text.replace(placeholder, value)


@lru_cache(maxsize=64)
def impersonation(data: Path, host: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    with tempfile.NamedTemporaryFile(dir=data / "run") as file:  # ssl loads only from files
        file.write(authority.for_host(data, host))
        file.flush()
        context.load_cert_chain(file.name)
    return context
