"""Runs claude-safe, and kills it with SIGKILL just before its Nth step. Usage: crash.py N ARGS..."""

import itertools
import os
import signal
import sys

from claude_safe.cli import main

STEPS = {"subprocess.Popen", "socket.connect", "os.rename", "os.link", "os.remove", "shutil.rmtree", "shutil.copytree"}
fatal, steps = int(sys.argv.pop(1)), itertools.count(1)


def count(event, args):
    # Each file that rmtree deletes is relative, and no step of its own.
    is_step = event in STEPS and (event != "os.remove" or os.path.isabs(args[0]))
    if is_step and next(steps) == fatal:
        os.killpg(0, signal.SIGKILL)


os.setsid()
sys.addaudithook(count)
main()
