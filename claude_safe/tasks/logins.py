"""Which agent to use, where its credentials are, and getting them to the service."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from claude_safe import agents
from claude_safe.agents.base import Login, Secret
from claude_safe.config import layers
from claude_safe.config.schema import Config
from claude_safe.config.vault import Keys
from claude_safe.errors import Error
from claude_safe.system import digest
from claude_safe.tasks import openings, service
from claude_safe.tasks.record import Route, Task
from claude_safe.tasks.store import Store


def shared_dir(config: Config, agent: str) -> Path:
    return config.data_path / "logins" / agent


def find(config: Config, agent: str) -> Login | None:
    """With no agent, the task's own secrets."""
    if not agent:
        return openings.login(config)
    return agents.find(agent, config).login(Keys(), shared_dir(config, agent))


def require(config: Config, agent: str) -> Login:
    if login := find(config, agent):
        return login
    raise Error(f"There is no key or login for {agent}.", agents.find(agent, config).login_hint)


def choose(config: Config, pick: Callable[[list[str]], str]) -> str:
    """The default, or the only one that is set up. An agent that the user has comes before one that their key fits."""
    if config.agent:
        return config.agent
    known = {name: agents.find(name, config) for name in agents.names(config) if name != "shell"}
    in_use = [name for name, agent in known.items() if agent.is_in_use(Keys())]
    ready = [name for name in in_use or known if find(config, name)]
    if not ready:
        hints = [f"{name}: {known[name].login_hint}" for name in in_use or known]
        raise Error("No agent has a key or a login.", "Set one up, or try `-a shell`.", hints)
    # Pi takes almost any key, so that alone is no reason to ask.
    return ready[0] if len(ready) == 1 or not in_use else pick(ready)


def _fingerprint(secret: Secret) -> str:
    return digest(*secret)


def values(login: Login) -> dict[str, str]:
    return {_fingerprint(secret): secret.value for secret in login.secrets}


def attach(task: Task, owner: str, login: Login) -> None:
    """Put a login's routes in the record, in place of that agent's earlier ones. The caller saves it."""
    routes = [
        Route(owner, fingerprint=_fingerprint(s), **{k: v for k, v in s._asdict().items() if k != "value"})
        for s in login.secrets
    ]
    task.routes = [*(route for route in task.routes if route.owner != owner), *routes]
    if owner == task.agent:
        task.env = dict(login.env)
    task.shared_logins = sorted({*task.shared_logins} - {owner} | ({owner} if login.shared else set()))
    task.agent_hosts = sorted({*task.agent_hosts, *login.hosts})


def supply(task: Task) -> list[str]:
    """Wake the service, and give it any key that a running task lacks and this command has. Returns those it holds."""
    data = Path(task.data)
    held = service.wake(data)
    running = [other for other in Store(data).tasks() if other.running]
    lacking = {(other.checkout, r.owner) for other in running for r in other.routes if r.fingerprint not in held}
    keys: dict[str, str] = {}
    for checkout, owner in lacking:
        with suppress(Error):
            keys |= values(require(layers.load(Path(checkout)).config, owner))
    return service.wake(data, keys) if keys else held


def renew(task: Task, config: Config) -> None:
    """A task keeps the keys that it started with. If one is lost or refused, it takes today's."""
    held = supply(task)
    for owner in {route.owner for route in task.routes if route.fingerprint not in held or task.rejected.exists()}:
        if login := find(config, owner):
            attach(task, owner, login)
            task.save()
            service.wake(Path(task.data), values(login))
            task.rejected.unlink(missing_ok=True)
