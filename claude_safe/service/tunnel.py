"""The host's end of the tunnel. With it, a task's sockets are where they would be if they were mounted."""

import logging
import socket
import threading

from claude_safe.errors import Error
from claude_safe.guest import layout, mux, sockets
from claude_safe.guest.wire import hang_up
from claude_safe.tasks import power
from claude_safe.tasks.record import Task


class Tunnel:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.complaint = ""
        self.mux: mux.Mux | None = None
        self.closed, self.hurry = threading.Event(), threading.Event()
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
        while not self.closed.is_set():
            try:
                self._run()
            except (Error, OSError) as error:
                if pause > 0.5 and str(error) != self.complaint:  # earlier, the sandbox may only be starting
                    self.complaint = str(error)
                    logging.warning(
                        "%s: %s", self.task.id, ascii([self.complaint, *getattr(error, "details", ())])[:1000]
                    )
            self.mux = None
            pause = 0.02 if self.hurry.wait(pause) else min(pause * 1.3, 3 if self.task.machine else 1)
            self.hurry.clear()

    def _run(self) -> None:
        task, runtime = self.task, power.runtime_of(self.task)  # its library loads while the sandbox starts
        targets = {name: str(task.run_dir / "gate" / name) for name in layout.GATE_SOCKETS}
        while task.machine and not task.delivered.exists():
            if self.closed.wait(0.02):
                return
        with runtime.pipe(task.id, layout.python("tunnel", "python3"), task.tunnel_user, mux.SILENCE) as frames:
            self.mux = mux.Mux(frames, targets, first_number=2)
            self.mux.run()

    def close(self) -> None:
        """Connections that are open go on, until the sandbox stops or this worker ends."""
        self.closed.set()
        self.hurry.set()
        hang_up(self.door)
        self.door.close()
