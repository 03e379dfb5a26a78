"""The command line: parse, call one operation, render. Operations are imported only when they run."""

import gc
import os
import signal
import sys
from typing import NoReturn


def main() -> NoReturn:
    gc.disable()  # collecting while modules load costs a tenth of the start-up
    from claude_safe.cli import app, failures

    if sys.stdout:  # a terminal in an old locale lacks our arrows, and the agents' words
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    for ending in (signal.SIGTERM, signal.SIGHUP):  # these roll back as Ctrl-C does
        signal.signal(ending, signal.default_int_handler)
    code = failures.exit_code_of(lambda: app.run(sys.argv[1:]))
    # Python's own exit would take 10 ms to free what the kernel frees at once.
    os._exit(code)
