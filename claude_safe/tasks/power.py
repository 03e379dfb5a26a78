"""Switches a task's sandbox on and off. The caller holds the task's lock."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from claude_safe import agents
from claude_safe.agents.base import Login
from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.guest import layout
from claude_safe.sandbox import choice
from claude_safe.sandbox.door import Hello, Unreachable
from claude_safe.sandbox.runtime import Runtime
from claude_safe.sandbox.spec import Base, Mount, Spec, make_mount_points
from claude_safe.system import Say, meanwhile, unheard, uninterrupted
from claude_safe.tasks import alerts, checkout, inbox, logins, openings, service, toolchain
from claude_safe.tasks.record import Task
from claude_safe.tasks.spec import spec_for

BOOT_SECONDS = 60


class Kit(NamedTuple):
    """What a sandbox is made from. The first task waits for its image."""

    runtime: Runtime
    base: Base
    say: Say


def runtime_of(task: Task) -> Runtime:
    return choice.reopen(task.runtime, task.endpoint, Path(task.data))


def gather(runtime: Runtime, config: Config, say: Say) -> Kit:
    base = runtime.prepare(config, list(agents.PROGRAMS), say)
    if risk := choice.logout_risk(base):
        say(f"{risk.cause} {risk.remedy}")
    return Kit(runtime, base, say)


def spec_of(task: Task, config: Config, kit: Kit) -> Spec:
    data, system_dir = Path(task.data), agents.find(task.agent, config).system_dir
    mounts = [Mount(str(data / "agents"), layout.AGENTS), Mount(str(data / "setups"), layout.SETUPS)]
    mounts += [Mount(str(logins.shared_dir(config, a)), f"{layout.LOGINS}/{a}", True) for a in task.shared_logins]
    if system_dir:
        mounts.append(Mount(str(task.live_dir / "in/agents" / task.agent / "files"), system_dir))
    return spec_for(task, config, kit.base, [*checkout.guards(task), *mounts])


def switch_on(task: Task, config: Config, kit: Kit, login: Login | None = None) -> Hello:
    """Start the sandbox, with no agent in it yet."""
    own = openings.login(config)
    logins.attach(task, "", own)
    keys = logins.values(own) | (logins.values(login) if login else {})
    task.runtime, task.endpoint, task.network = kit.runtime.name, kit.runtime.endpoint, config.network
    task.image = kit.base.image
    if kit.runtime.place:  # by the user's own name for it, if they have one
        task.machine = task.machine or (config.machine if config.machine in config.machines else kit.runtime.place)
    task.forwards = openings.forwards(task, config)
    spec = spec_of(task, config, kit)
    inbox.fill(task, config, spec)
    shutil.rmtree(task.run_dir, ignore_errors=True)  # the service starts afresh when its sockets go
    for directory in [
        task.run_dir / "gate",
        task.run_dir / "door",
        toolchain.cache_dir(task),
        *(logins.shared_dir(config, a) for a in task.shared_logins),
    ]:
        directory.mkdir(parents=True, exist_ok=True)
    openings.write_kubeconfig(task, config)
    if spec.is_remote:
        task.home = task.home or spec.user.home
    else:
        make_mount_points(spec)
    task.running, task.tunnel_user = True, f"{spec.user.uid}:{spec.user.gid}" if spec.tunnel else ""
    task.save()
    alerts.note_variables(task)
    try:
        with meanwhile(lambda: service.wake(Path(task.data), keys)):
            kit.runtime.start(spec, kit.say)
            deliver(task, config, kit)
            return _await_guest(task, kit.runtime)
    except BaseException:
        with suppress(Error, OSError):
            switch_off(task, kit.runtime)
        raise


def deliver(task: Task, config: Config, kit: Kit) -> None:
    """Bring a remote sandbox what a local one sees at once, through its mounts."""
    if kit.base.is_remote:
        from claude_safe.tasks import shipping

        system_dir = agents.find(task.agent, config).system_dir
        shipping.deliver(task, kit.runtime, spec_of(task, config, kit), system_dir, kit.say)
        task.delivered.touch()


def _await_guest(task: Task, runtime: Runtime) -> Hello:
    deadline = time.monotonic() + BOOT_SECONDS
    while not (hello := task.door.wait(1)):
        log = runtime.log(task.id)
        if time.monotonic() > deadline or any("Error" in line for line in log) or not runtime.sandboxes().get(task.id):
            if task.tunnel_user and not log:
                raise Error("The service could not reach the sandbox.", f"See {task.data}/service.log.")
            raise Error("The sandbox did not start.", "Correct what it reports, then try again.", log)
    hello.check()
    return hello


def ensure_on(task: Task, config: Config, say: Say) -> Hello:
    if hello := answering(task, say):
        return hello
    return switch_on(task, config, gather(runtime_of(task), config, say))


def answering(task: Task, say: Say = unheard) -> Hello | None:
    """Nothing if the sandbox is off. A guest that was killed, or a tunnel that was cut, gets time to come back."""
    if not task.running or (task.machine and not task.delivered.exists()):
        return None
    if hello := knock(task, say):
        return hello
    if not is_on(task):
        return None
    service.wake(Path(task.data))
    if hello := task.door.wait(20 if task.machine else 5):
        return hello
    raise Unreachable("it runs, but its guest is silent")


def knock(task: Task, say: Say) -> Hello | None:
    """After silence the runtime is asked, and a machine that is down takes some 20 s to give up on."""
    hello = task.door.hello()
    if not hello and task.machine:
        say(f"Waiting for {task.label} to answer from {task.machine}…")
    return hello


def is_on(task: Task) -> bool:
    """In the runtime's own words."""
    return bool(runtime_of(task).sandboxes().get(task.id))


def switch_off(task: Task, runtime: Runtime) -> None:
    with uninterrupted():
        runtime.stop(task.id)
        task.running = False
        task.save()
        shutil.rmtree(task.run_dir, ignore_errors=True)


@contextmanager
def awake(task: Task, config: Config, say: Say) -> Iterator[None]:
    """For reading a task's work. A stopped task's sandbox runs just for the block."""
    try:
        hello = answering(task, say)
    except Error as error:
        error.remedy += f" The commits that have arrived are on the branch {task.branch}." * bool(task.machine)
        raise
    if hello:
        yield
        return
    kit = gather(runtime_of(task), config, say)
    switch_on(task, config, kit)
    try:
        yield
    finally:
        if task.running:
            switch_off(task, kit.runtime)
