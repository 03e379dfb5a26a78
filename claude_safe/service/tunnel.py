"""The host's end of the tunnel. With it, a task's sockets are where they would be if they were mounted."""

import socket
import threading
from contextlib import suppress

from claude_safe.errors import Error
from claude_safe.guest import layout, mux, sockets
from claude_safe.guest.wire import hang_up
from claude_safe.tasks import power
from claude_safe.tasks.record import Task


class Tunnel:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.mux: mux.Mux | None = None
        self.closed = threading.Event()
        self.door = sockets.listen(task.door.path)
        sockets.spawn(sockets.serve, self.door, self._carry)
        sockets.spawn(self._keep_open)

    def _carry(self, connection: socket.socket) -> None:
        with connection:
            if self.mux:
                self.mux.carry("door", connection)

    def _keep_open(self) -> None:
        """Quickly at first, while the sandbox starts, and then patiently, while the engine sleeps."""
        pause = 0.02
        targets = {name: str(self.task.run_dir / "gate" / name) for name in layout.GATE_SOCKETS}
        argv = layout.python("tunnel", "python3")
        while not self.closed.is_set():
            with (
                suppress(Error, OSError),
                power.runtime_of(self.task).pipe(self.task.id, argv, self.task.tunnel_user, mux.SILENCE) as frames,
            ):
                self.mux = mux.Mux(frames, targets, first_number=2)
                self.mux.run()
            self.mux = None
            self.closed.wait(pause)
            pause = min(pause * 1.3, 1)

    def close(self) -> None:
        """Connections that are open go on, until the sandbox stops or this worker ends."""
        self.closed.set()
        hang_up(self.door)
        self.door.close()
