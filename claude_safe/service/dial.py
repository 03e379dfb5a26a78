"""Outgoing connections."""

import asyncio
import base64
import socket
import ssl
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import h11

from claude_safe.service.peer import CHUNK, Peer
from claude_safe.service.policy import Reach
from claude_safe.tasks import addresses

SECONDS = 10


class Refusal(Exception):
    """An answer of our own. Agents read it, so it says what to do."""

    def __init__(self, status: int, text: str) -> None:
        self.status = status
        self.text = text


class Denied(Exception):
    pass


async def host(name: str, port: int, reach: Reach, tls: bool, plain: bool = False) -> Peer:
    """The address that is judged is the one dialled, so a name cannot change its answer between.

    `plain` is for HTTP without TLS, which an upstream proxy takes as it is, with no tunnel.
    """
    if reach == "none":
        raise Denied
    proxy = _proxy(name, "http" if plain else "https")
    try:
        found = await asyncio.get_running_loop().getaddrinfo(name, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        if not proxy:  # behind one, public names often do not resolve
            raise Refusal(502, f"The name {name} was not found.") from None
        found = []
    own = addresses.own_networks() if reach != "any" else []
    allowed = [str(entry[4][0]) for entry in found if _is_within(str(entry[4][0]), reach, own)]
    if len(allowed) < len(found) and (proxy or not allowed):
        raise Denied
    try:
        is_local = bool(allowed) and ip_address(allowed[0]).is_loopback
        peer = await (_through(proxy, name, port, plain) if proxy and not is_local else _first(allowed, port))
        if tls:
            await peer.writer.start_tls(_tls(), server_hostname=name, ssl_handshake_timeout=SECONDS)
    except (OSError, h11.ProtocolError) as error:
        raise Refusal(502, f"{name}:{port} could not be reached: {str(error) or 'it timed out'}.") from None
    return peer


def _is_within(text: str, reach: Reach, own: list[addresses.Interface]) -> bool:
    address = ip_address(text.partition("%")[0])
    return reach == "any" or (
        not addresses.is_here(address, own) if reach == "private" else addresses.is_public(address, own)
    )


async def _first(candidates: list[str], port: int) -> Peer:
    for address in candidates[:-1][:3]:
        with suppress(OSError):
            return await _connect(address, port, SECONDS / 4)
    return await _connect(candidates[-1], port, SECONDS)


async def _connect(address: str, port: int, seconds: float) -> Peer:
    async with asyncio.timeout(seconds):
        return Peer(h11.CLIENT, *await asyncio.open_connection(address, port, limit=CHUNK))


async def local(target: str) -> Peer:
    """What the user forwards: the path of a socket, or HOST:PORT."""
    try:
        if target.startswith("/"):
            return Peer(h11.CLIENT, *await asyncio.open_unix_connection(target, limit=CHUNK))
        name, _, port = target.rpartition(":")
        return await _connect(name.strip("[]"), int(port), SECONDS)
    except OSError as error:
        raise Refusal(502, f"{target} could not be reached: {error}.") from None


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


@cache
def _proxies() -> dict[str, str]:
    return dict(getproxies_environment())


def _proxy(name: str, scheme: str) -> SplitResult | None:
    """The company's, from the usual variables."""
    url = _proxies().get(scheme)
    return (
        urlsplit(url if "://" in url else f"http://{url}")
        if url and not proxy_bypass_environment(name, _proxies())
        else None
    )


async def _through(proxy: SplitResult, name: str, port: int, plain: bool) -> Peer:
    peer = await _connect(proxy.hostname or "", proxy.port or (443 if proxy.scheme == "https" else 80), SECONDS)
    if proxy.scheme == "https":
        await peer.writer.start_tls(_tls(), server_hostname=proxy.hostname)
    login = base64.b64encode(f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}".encode())
    headers = [(b"Proxy-Authorization", b"Basic " + login)] if proxy.username else []
    if plain:
        peer.proxy_headers = headers
        return peer
    target = (f"[{name}]:{port}" if ":" in name else f"{name}:{port}").encode()
    await peer.send(h11.Request(method="CONNECT", target=target, headers=[(b"Host", target), *headers]))
    await peer.send(h11.EndOfMessage())
    answer = await asyncio.wait_for(peer.receive(), 3 * SECONDS)
    if getattr(answer, "status_code", 0) != 200:
        peer.writer.close()
        raise OSError(f"the upstream proxy answered {getattr(answer, 'status_code', 'nothing')}")
    peer.restart()
    return peer
