"""Answers a sandbox's `git fetch`."""

import asyncio
from contextlib import closing, suppress
from typing import Annotated

import msgspec

from claude_safe.errors import Error
from claude_safe.tasks.record import Task

MAX_WAITING = 16


class Request(msgspec.Struct):
    view: Annotated[int, msgspec.Meta(ge=0)]
    remote: Annotated[str, msgspec.Meta(min_length=1)]
    wanted: list[Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{40}([0-9a-f]{24})?\Z")]] | None


class Fetcher:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.turn = asyncio.Lock()
        self.waiting = 0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.waiting += 1
        with closing(writer), suppress(OSError, ValueError, IndexError, asyncio.CancelledError):
            if self.waiting <= MAX_WAITING:
                request = msgspec.json.decode(await reader.readline(), type=Request)
                async with self.turn:
                    writer.write(msgspec.json.encode(await asyncio.to_thread(self._answer, request)))
                    await writer.drain()
        self.waiting -= 1

    def _answer(self, request: Request) -> object:
        from claude_safe.git import copied, remote

        try:
            view = self.task.views[request.view]
            refs = remote.serve(view, request.remote, request.wanted)
            if request.wanted:
                copied.send(view, self.task.door.run, request.wanted)
            return {"refs": refs}
        except Error as error:
            return {"error": "\n".join([error.cause, *error.details])}
