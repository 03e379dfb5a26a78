"""A sandbox's one way out: a proxy that follows the task's policy, and adds real keys."""

import asyncio
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import h11

from claude_safe.guest.layout import FORWARDS
from claude_safe.service import credentials, dial
from claude_safe.service.credentials import Headers, Keyring
from claude_safe.service.dial import Denied, Refusal
from claude_safe.service.peer import Peer, splice
from claude_safe.service.policy import Policy
from claude_safe.tasks import traffic
from claude_safe.tasks.record import Route, Task

MAX_CONNECTIONS = 256  # per task
HEADER_SECONDS = 120  # for an idle connection's next request
REPLACED = (b"host", b"proxy-authorization", b"proxy-connection")
HOST = re.compile(r"[a-z0-9_.-]{1,253}|[0-9a-f:.]{2,45}")
ROUTED = re.compile(r"/(\w+)([/?].*|)", re.ASCII)


class Origin(NamedTuple):
    host: str
    port: int
    tls: bool = False
    is_users: bool = False  # their own base URL, which no policy judges

    @classmethod
    def of(cls, url: str, is_users: bool = False) -> "Origin":
        parts = urlsplit(url)
        host, tls = (parts.hostname or "").rstrip("."), parts.scheme == "https"
        if not HOST.fullmatch(host):
            raise ValueError(host)
        return cls(host, parts.port or (443 if tls else 80), tls, is_users)

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == (443 if self.tls else 80) else f"{host}:{self.port}"


class Gateway:
    def __init__(self, task: Task, keyring: Keyring) -> None:
        self.policy = Policy(task)
        self.keyring = keyring
        self.connections: set[_Conversation] = set()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        conversation = _Conversation(self, Peer(h11.SERVER, reader, writer))
        self.connections.add(conversation)
        try:
            with suppress(OSError, h11.ProtocolError, ExceptionGroup, asyncio.CancelledError):
                await conversation.run()
        finally:
            self.connections.remove(conversation)
            conversation.close()

    def enforce(self) -> None:
        """`net deny` also ends what is already open."""
        self.policy.refresh()
        for one in self.connections:
            if one.origin and not one.origin.is_users and self.policy.reach(*one.origin[:2]) == "none":
                one.client.writer.transport.abort()


class _Conversation:
    """One connection from a sandbox, and the upstream connection that it last used."""

    def __init__(self, gateway: Gateway, client: Peer) -> None:
        self.gateway = gateway
        self.policy = gateway.policy
        self.client = client
        self.inside: Origin | None = None  # whose TLS we have ended
        self.origin: Origin | None = None
        self.server: Peer | None = None
        self.entry: traffic.Entry | None = None
        self.counted = 0  # of the client's bytes, for earlier entries

    async def run(self) -> None:
        try:
            if len(self.gateway.connections) > MAX_CONNECTIONS:
                raise Refusal(503, f"A task may hold {MAX_CONNECTIONS} connections at once.")
            while isinstance(request := await asyncio.wait_for(self.client.receive(), HEADER_SECONDS), h11.Request):
                self.policy.refresh()
                is_tunnel = request.method == b"CONNECT" and not self.inside
                if not await (self._tunnel(request) if is_tunnel else self._forward(request)):
                    return
        except Refusal as refusal:
            await self._refuse(refusal.status, refusal.text)
        except h11.RemoteProtocolError as error:
            await self._refuse(error.error_status_hint, "The request is malformed or too large.")
        except ValueError:
            await self._refuse(400, "The address is malformed.")

    def close(self) -> None:
        self._hang_up()
        self.client.writer.close()

    def _hang_up(self) -> None:
        if self.entry:
            self.entry.sent, self.counted = self.client.bytes_read - self.counted, self.client.bytes_read
            self.entry.received = self.server.bytes_read if self.server else 0
            traffic.append(self.policy.task, self.entry)
        if self.server:
            self.server.writer.close()
        self.entry = self.server = None

    async def _refuse(self, status: int, text: str) -> None:
        body = f"claude-safe: {text}\n".encode()
        headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body))), ("Connection", "close")]
        # Most clients show only the reason of a tunnel that was refused.
        reason = text.encode("ascii", "replace") if status == 403 else b"claude-safe"
        await self.client.send(h11.Response(status_code=status, headers=headers, reason=reason))
        await self.client.send(h11.Data(data=body))

    async def _dial(self, origin: Origin, is_tunnel: bool = False) -> Peer:
        reach = "any" if origin.is_users else self.policy.reach(origin.host, origin.port)
        if self.server and origin == self.origin and reach != "none" and self.server.is_ready():
            return self.server
        self._hang_up()
        task, self.origin = self.policy.task, origin
        self.entry = entry = traffic.Entry(time.time(), task.name, origin.host, origin.port, "failed")
        try:
            self.server = await dial.host(origin.host, origin.port, reach, origin.tls, not origin.tls and not is_tunnel)
        except Denied:
            entry.verdict = "denied"
            why = "is not allowed" if reach == "none" else "is not a public address"
            ask = f"claude-safe net allow {entry.pattern} --task {task.id}"
            raise Refusal(403, f"{entry.pattern} {why} in this sandbox. Ask the user to run: {ask}") from None
        entry.verdict = "allowed"
        return self.server

    async def _tunnel(self, request: h11.Request) -> bool:
        """Returns whether requests follow inside it."""
        origin = Origin.of("https://" + request.target.decode("latin-1"))
        routes = self.policy.routes_on(origin.host, origin.port) if origin.port != 80 else []
        forwards = dict(enumerate(self.policy.task.forwards.values(), 1))
        if origin.host == FORWARDS and origin.port in forwards:
            self.server = server = await dial.local(forwards[origin.port])
        else:
            server = await self._dial(origin._replace(tls=bool(routes)), is_tunnel=True)
        await self.client.receive()
        await self.client.send(h11.Response(status_code=200, headers=[]))
        if routes:
            self.inside = origin
            self.client.restart()
            await self.client.writer.start_tls(credentials.impersonation(Path(self.policy.task.data), origin.host))
        else:
            await splice(self.client, server)
        return bool(routes)

    def _direct(self, request: h11.Request) -> tuple[Origin, str, list[Route]]:
        """Where a request goes, its path there, and the keys that may go with it."""
        target = request.target.decode("latin-1")
        if self.inside and target.startswith("/"):
            routes = self.policy.routes_on(self.inside.host, self.inside.port)
            return self.inside, target, [route for route in routes if credentials.covers(route, request.method, target)]
        if target.startswith("http://") and not self.inside:  # in the clear, so with no key
            return Origin.of(target), "/" + target[len("http://" + urlsplit(target).netloc) :].removeprefix("/"), []
        match = ROUTED.fullmatch(target)
        route = self.policy.route_named(match[1]) if match else None
        if not match or not route or not credentials.covers(route, request.method, match[2]):
            raise Refusal(404, "The gateway has no such route.")
        path = urlsplit(route.upstream).path.rstrip("/") + match[2]
        return Origin.of(route.upstream, is_users=True), "/" + path.removeprefix("/"), [route]

    async def _forward(self, request: h11.Request) -> bool:
        """Returns whether another request may follow."""
        if {b"content-length", b"transfer-encoding"} <= {name for name, _ in request.headers}:
            raise Refusal(400, "The request has two lengths.")
        origin, path, routes = self._direct(request)
        headers = [(b"Host", origin.authority.encode())]
        headers += [(name, value) for name, value in request.headers.raw_items() if name.lower() not in REPLACED]
        headers = await self._with_keys(routes, headers)
        server = await self._dial(origin)
        if routes and self.entry:
            self.entry.verdict = "keyed"
        if server.proxy_headers is not None:
            if request.method.upper() in (b"TRACE", b"TRACK"):  # the proxy would echo its own password
                raise Refusal(405, "The gateway does not pass that on.")
            path, headers = f"http://{origin.authority}{path}", headers + server.proxy_headers
        await server.send(h11.Request(method=request.method, target=path, headers=headers))
        upload = asyncio.create_task(self._upload(server))
        try:
            await self._download(server, routes, headers)
        except h11.RemoteProtocolError:
            raise Refusal(502, f"{origin.host} broke off its answer.") from None
        finally:
            upload.cancel()
            await asyncio.wait([upload])
        if server.http.our_state is h11.SWITCHED_PROTOCOL:
            await splice(self.client, server)
        return self.client.reuse()

    async def _with_keys(self, routes: list[Route], headers: Headers) -> Headers:
        for route in routes:
            try:
                headers = await self.gateway.keyring.add(route, headers)
            except Refusal as refusal:
                self._note(route, refusal.status)
                raise
        return headers

    def _note(self, route: Route, status: int) -> None:
        """For `ls`, which shows `needs-auth` until an agent's key works again."""
        with suppress(OSError):
            if route.owner and status == 401:
                self.policy.task.rejected.touch()
            elif route.owner and status == 200:
                self.policy.task.rejected.unlink(missing_ok=True)

    async def _upload(self, server: Peer) -> None:
        """Then watch the client: when it hangs up, as after Esc, the model must stop too."""
        with suppress(OSError, h11.ProtocolError):
            while self.client.http.their_state is h11.SEND_BODY:
                await server.send(await self.client.receive())
            if data := await self.client.read(1):
                self.client.http.receive_data(data)
                return
        server.writer.close()

    async def _download(self, server: Peer, routes: list[Route], sent: Headers) -> None:
        """Each piece goes on as it arrives."""
        while server.http.their_state in (h11.SEND_RESPONSE, h11.SEND_BODY):
            event = await server.receive()
            if isinstance(event, h11.Response | h11.InformationalResponse):  # we speak 1.1, whatever it does
                event = type(event)(status_code=event.status_code, headers=event.headers, reason=event.reason)
                for route in routes:
                    self._note(route, event.status_code)
                    if event.status_code == 401:
                        await self.gateway.keyring.renew(route, sent)
            await self.client.send(event)
