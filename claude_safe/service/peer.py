"""One end of an HTTP/1.1 connection."""

import asyncio
from typing import Any

import h11

CHUNK = 256 * 1024
MAX_HEADERS = 64 * 1024


class Peer:
    def __init__(self, role: Any, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.http = h11.Connection(role, max_incomplete_event_size=MAX_HEADERS)
        self.reader = reader
        self.writer = writer
        self.early = b""  # what came right behind a CONNECT or its answer
        self.bytes_read = 0
        self.proxy_headers: list[tuple[bytes, bytes]] | None = None  # when the other end is a proxy

    async def read(self, size: int = CHUNK) -> bytes:
        data, self.early = self.early or await self.reader.read(size), b""
        self.bytes_read += len(data)
        return data

    async def receive(self) -> Any:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.read())
        return event

    async def send(self, event: h11.Event) -> None:
        """Waits until the other end takes it, so that little is ever buffered."""
        self.writer.write(self.http.send(event) or b"")
        await self.writer.drain()

    def reuse(self) -> bool:
        """Get ready for another request, if the last one ended cleanly."""
        if self.http.our_state is h11.DONE and self.http.their_state is h11.DONE:
            self.http.start_next_cycle()
            return True
        return False

    def is_ready(self) -> bool:
        return not self.reader.at_eof() and (self.http.our_state is h11.IDLE or self.reuse())

    def restart(self) -> None:
        """What follows is another protocol, or HTTP inside a tunnel."""
        self.early += self.http.trailing_data[0]
        self.http = h11.Connection(self.http.our_role, max_incomplete_event_size=MAX_HEADERS)


async def splice(one: Peer, other: Peer) -> None:
    """Carry raw bytes both ways, until both sides have finished."""

    async def copy(source: Peer, sink: Peer) -> None:
        source.restart()
        while data := await source.read():
            sink.writer.write(data)
            await sink.writer.drain()
        sink.writer.write_eof() if sink.writer.can_write_eof() else sink.writer.close()

    async with asyncio.TaskGroup() as group:
        group.create_task(copy(one, other))
        group.create_task(copy(other, one))
