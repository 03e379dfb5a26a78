"""A sandbox's one way out: a proxy to public addresses, and routes on which the real key is added."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import h11

from claude_safe.service import dial
from claude_safe.service.dial import Refusal
from claude_safe.service.peer import Peer, splice
from claude_safe.tasks.record import Route

MAX_CONNECTIONS = 256  # per task
REPLACED = (b"host", b"proxy-authorization", b"proxy-connection")
CREDENTIALS = (b"authorization", b"x-api-key")
# No dot segment and no escape, so that no server takes it for a path outside the user's base URL.
ROUTED_PATH = re.compile(r"/(\w+)((?:/[\w-][\w.:-]*)*/?(?:\?.*)?)", re.ASCII)


class Origin(NamedTuple):
    host: str
    port: int
    tls: bool = False
    trusted: bool = False


class Gateway:
    def __init__(self, routes: Callable[[], list[Route]], keys: dict[str, str]) -> None:
        self.routes = routes
        self.keys = keys
        self.connections = 0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        conversation = _Conversation(self, Peer(h11.SERVER, reader, writer))
        self.connections += 1
        try:
            with suppress(OSError, h11.ProtocolError, ExceptionGroup, asyncio.CancelledError):
                await conversation.run()
        finally:
            self.connections -= 1
            conversation.close()

    def direct(self, request: h11.Request) -> tuple[Origin, h11.Request]:
        """Where a request goes, and what is sent there."""
        target = request.target.decode("latin-1")
        headers = [(name, value) for name, value in request.headers.raw_items() if name.lower() not in REPLACED]
        if {b"content-length", b"transfer-encoding"} <= {name for name, _ in request.headers}:
            raise Refusal(400, "The request has two lengths.")
        if target.startswith("http://"):
            url = urlsplit(target)
            origin, path = Origin(url.hostname or "", url.port or 80), target[len("http://" + url.netloc) :]
        else:
            route, rest = self._route(request, target)
            url = urlsplit(route.upstream)
            tls = url.scheme == "https"
            origin = Origin(url.hostname or "", url.port or (443 if tls else 80), tls, trusted=True)
            path = url.path.rstrip("/") + rest
            headers = [(name, value) for name, value in headers if name.lower() not in CREDENTIALS]
            headers.append((route.header.encode(), self.keys[route.fingerprint].encode()))
        headers.insert(0, (b"Host", url.netloc.rpartition("@")[2].encode()))
        path = path if path.startswith("/") else f"/{path}"
        return origin, h11.Request(method=request.method, target=path, headers=headers)

    def _route(self, request: h11.Request, target: str) -> tuple[Route, str]:
        match = ROUTED_PATH.fullmatch(target)
        route = next((route for route in self.routes() if match and route.name == match[1]), None)
        if not match or not route or request.method.upper() in (b"TRACE", b"TRACK"):  # these would echo the key
            raise Refusal(404, "The gateway has no such route.")
        if route.fingerprint not in self.keys:
            raise Refusal(503, "The host no longer holds this task's key. Ask the user to run `claude-safe start`.")
        return route, match[2]


class _Conversation:
    """One connection from a sandbox, and the upstream connection that it last used."""

    def __init__(self, gateway: Gateway, client: Peer) -> None:
        self.gateway = gateway
        self.client = client
        self.origin: Origin | None = None
        self.server: Peer | None = None

    async def run(self) -> None:
        try:
            if self.gateway.connections > MAX_CONNECTIONS:
                raise Refusal(503, f"A task may hold {MAX_CONNECTIONS} connections at once.")
            while isinstance(request := await self.client.receive(), h11.Request):
                await (self._tunnel(request) if request.method == b"CONNECT" else self._forward(request))
                if not self.client.reuse():
                    return
        except Refusal as refusal:
            await self._refuse(refusal.status, refusal.text)
        except h11.RemoteProtocolError as error:
            await self._refuse(error.error_status_hint, "The request is malformed or too large.")
        except ValueError:
            await self._refuse(400, "The address is malformed.")

    def close(self) -> None:
        for peer in filter(None, (self.client, self.server)):
            peer.writer.close()

    async def _refuse(self, status: int, text: str) -> None:
        body = f"claude-safe: {text}\n".encode()
        headers = [
            ("Content-Type", "text/plain"),
            ("Content-Length", str(len(body))),
            ("Connection", "close"),
        ]
        await self.client.send(h11.Response(status_code=status, headers=headers))
        await self.client.send(h11.Data(data=body))

    async def _dial(self, origin: Origin) -> Peer:
        if self.server and origin == self.origin and not self.server.reader.at_eof() and self.server.reuse():
            return self.server
        if self.server:
            self.server.writer.close()
        host, port, tls, trusted = self.origin = origin
        self.server = await (dial.trusted(host, port, tls) if trusted else dial.public(host, port))
        return self.server

    async def _tunnel(self, request: h11.Request) -> None:
        url = urlsplit("//" + request.target.decode("latin-1"))
        self.origin = None
        server = await self._dial(Origin(url.hostname or "", url.port or 443))
        await self.client.receive()
        await self.client.send(h11.Response(status_code=200, headers=[]))
        await splice(self.client, server)

    async def _forward(self, request: h11.Request) -> None:
        origin, outgoing = self.gateway.direct(request)
        server = await self._dial(origin)
        await server.send(outgoing)
        upload = asyncio.create_task(self._upload(server))
        try:
            await self._download(server)
        except h11.RemoteProtocolError:
            raise Refusal(502, f"{origin.host} broke off its answer.") from None
        finally:
            upload.cancel()
            await asyncio.wait([upload])
        if server.http.our_state is h11.SWITCHED_PROTOCOL:
            await splice(self.client, server)

    async def _upload(self, server: Peer) -> None:
        """Then watch the client: when it hangs up, as after Esc, the model must stop too."""
        with suppress(OSError, h11.ProtocolError):
            while self.client.http.their_state is h11.SEND_BODY:
                await server.send(await self.client.receive())
            if data := await self.client.reader.read(1):
                self.client.http.receive_data(data)
                return
        server.writer.close()

    async def _download(self, server: Peer) -> None:
        """Each piece goes on as it arrives."""
        while server.http.their_state in (h11.SEND_RESPONSE, h11.SEND_BODY):
            event = await server.receive()
            if isinstance(event, h11.Response | h11.InformationalResponse):  # we speak 1.1, whatever it does
                event = type(event)(status_code=event.status_code, headers=event.headers, reason=event.reason)
            await self.client.send(event)
