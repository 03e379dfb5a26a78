"""Where one task may connect. It follows the record and the rules as they change."""

from contextlib import suppress
from ipaddress import ip_address
from typing import Literal

from claude_safe.errors import Error
from claude_safe.system import stamp
from claude_safe.tasks import record, rules
from claude_safe.tasks.record import Route, Task
from claude_safe.tasks.rules import Rule

# Which of a host's addresses may be dialled. `private` is all but this machine's own and link-local ones.
Reach = Literal["none", "public", "private", "any"]


class Policy:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.rules: list[Rule] = []
        self.files = [task.live_dir / record.RECORD, *rules.files(task)]
        self.stamps: list[tuple[int, int] | None] = []

    def refresh(self) -> None:
        stamps = list(map(stamp, self.files))
        if stamps != self.stamps:
            with suppress(Error, OSError):
                self.task = task = record.load(self.task.live_dir)
                self.files[1:] = rules.files(task)
                self.rules = [rule for file in self.files[1:] for rule in rules.read(file)]
                self.rules += [Rule(pattern, allow=False) for pattern in task.network.deny]
                self.rules += [Rule(pattern, allow=True, private=True) for pattern in task.network.allow]
                own = [*task.agent_hosts, *(host for route in task.routes for host in route.hosts)]
                self.rules += [Rule(pattern, allow=True) for pattern in own]
                self.stamps = stamps

    def reach(self, host: str, port: int) -> Reach:
        rule = next((r for r in self.rules if rules.matches(r.pattern, host, port, any_port=not r.allow)), None)
        if rule and not rule.allow:
            return "none"
        if rule and rule.private and rules.split(rule.pattern)[0] != "*":
            # A name can be made to resolve anywhere, so this machine is reached only by naming it outright.
            return "any" if _is_literal(rules.split(rule.pattern)[0]) else "private"
        if self.task.network.mode in ("bridge", "host"):
            return "private"
        return "public" if rule or (self.task.network.mode == "public" and port in rules.PORTS) else "none"

    def routes_on(self, host: str, port: int) -> list[Route]:
        return [route for route in self.task.routes if any(rules.matches(one, host, port) for one in route.hosts)]

    def route_named(self, name: str) -> Route | None:
        return next((route for route in self.task.routes if route.upstream and route.route == name), None)


def _is_literal(host: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host))
    return host == "localhost"
