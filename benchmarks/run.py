"""Times claude-safe beside the same steps by hand, interleaved. docs/benchmarks.md gives the method."""

import argparse
import tempfile
from pathlib import Path

from agents import first_request, many_skills
from far import copies, far
from gateway import fifty_tasks, gateway
from harness import Machine
from launch import cold_start, lifecycle, many_tasks, runtimes, upkeep
from matrix import matrix
from projects import projects
from repos import large_commit, large_repo, small_repo
from scale import scale
from supervision import supervision

ALL = (lifecycle, cold_start, many_tasks, runtimes, upkeep, small_repo, large_repo, large_commit)
ALL += (first_request, many_skills, gateway, fifty_tasks, projects, supervision, copies, far, matrix, scale)
SUITES = {suite.__name__: suite for suite in ALL}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(SUITES), help=", ".join(SUITES))
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--peer", help="the path of the shell tool fastbytes/claude-safe")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        machine = Machine(Path(home))
        try:
            for name in args.suites:
                SUITES[name](machine, args.rounds, args.peer)
                machine.sh("claude-safe stop --all")
                machine.remove_containers()
        finally:
            machine.sh("claude-safe stop --all")
            machine.remove_containers()
        machine.report()


if __name__ == "__main__":
    main()
