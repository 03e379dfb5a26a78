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

    async def receive(self) -> Any:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.reader.read(CHUNK))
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


async def splice(one: Peer, other: Peer) -> None:
    """Carry raw bytes both ways, until both sides have finished."""

    async def copy(source: Peer, sink: Peer) -> None:
        sink.writer.write(source.http.trailing_data[0])
        while data := await source.reader.read(CHUNK):
            sink.writer.write(data)
            await sink.writer.drain()
        sink.writer.write_eof() if sink.writer.can_write_eof() else sink.writer.close()

    async with asyncio.TaskGroup() as group:
        group.create_task(copy(one, other))
        group.create_task(copy(other, one))
