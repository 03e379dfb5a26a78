"""A program on a real pty, and the screen that a terminal would show."""

import time

import pexpect
import pyte


def eventually(check, seconds=20, show=lambda: ""):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain\n{show()}"
        time.sleep(0.02)
    return result


class Screen(pyte.Screen):
    """pyte fails on some of the private queries that tmux sends."""

    def report_device_status(self, *args, **kwargs):
        pass

    def report_device_attributes(self, *args, **kwargs):
        pass

    def select_graphic_rendition(self, *args, **kwargs):
        pass


class Terminal:
    def __init__(self, argv, env, cwd, rows=30, columns=120):
        self.child = pexpect.spawn(argv[0], argv[1:], env=env, cwd=cwd, dimensions=(rows, columns))
        self.child.delaybeforesend = None
        self.screen = Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.output = b""

    @property
    def text(self):
        try:
            while True:
                data = self.child.read_nonblocking(65536, timeout=0)
                self.output += data
                self.stream.feed(data)
        except (pexpect.TIMEOUT, pexpect.EOF):
            return "\n".join(line.rstrip() for line in self.screen.display)

    def see(self, text, seconds=30):
        eventually(lambda: text in self.text, seconds, lambda: f"for {text!r} on:\n{self.text}")
        return self

    def type(self, keys):
        self.child.send(keys)
        return self

    def resize(self, rows, columns):
        self.screen.resize(rows, columns)
        self.child.setwinsize(rows, columns)

    def detach(self):
        return self.type("\x02d").finish()

    def finish(self, seconds=30):
        eventually(lambda: self.text is not None and not self.child.isalive(), seconds, lambda: self.text)
        return self.child.exitstatus

    def drop(self):
        """As when an SSH connection is cut."""
        self.child.close(force=True)
