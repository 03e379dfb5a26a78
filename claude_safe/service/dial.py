"""Outgoing connections, and the policy on them."""

import asyncio
import socket
import ssl
from functools import cache
from ipaddress import ip_address

import h11

from claude_safe.service import addresses
from claude_safe.service.peer import CHUNK, Peer

SECONDS = 10


class Refusal(Exception):
    """An answer of our own. Agents read it, so it says what to do."""

    def __init__(self, status: int, text: str) -> None:
        self.status = status
        self.text = text


async def public(host: str, port: int) -> Peer:
    """The address that is judged is the one that is dialled, so a name cannot change its answer between."""
    denial = f"The sandbox reaches only public addresses on ports 80 and 443, and {host}:{port} is not one."
    if port not in addresses.PORTS:
        raise Refusal(403, denial)
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise Refusal(502, f"The name {host} was not found.") from None
    own = addresses.own_networks()
    allowed = [str(entry[4][0]) for entry in found if addresses.is_public(ip_address(entry[4][0]), own)]
    if not allowed:
        raise Refusal(403, denial)
    for address in allowed[:-1][:3]:
        try:
            return await _connect(address, port, None, SECONDS / 4)
        except Refusal:
            continue
    return await _connect(allowed[-1], port, None, SECONDS)


async def trusted(host: str, port: int, tls: bool) -> Peer:
    """For a host that the user named, wherever it is."""
    return await _connect(host, port, _tls() if tls else None, SECONDS)


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


async def _connect(host: str, port: int, tls: ssl.SSLContext | None, seconds: float) -> Peer:
    try:
        async with asyncio.timeout(seconds):
            streams = await asyncio.open_connection(host, port, ssl=tls, limit=CHUNK, happy_eyeballs_delay=0.25)
    except OSError as error:
        raise Refusal(502, f"{host}:{port} could not be reached: {error or 'it timed out'}.") from None
    return Peer(h11.CLIENT, *streams)
