import os
import shutil
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from claude_safe.system import locked
from support import runtimes
from support.model import Model
from support.site import PUBLIC, publish
from support.web import Web
from support.world import KEY, World

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_configure():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would the CLI
    if "LAB" not in os.environ:
        raise pytest.UsageError("Run scripts/test: it keeps the tests away from your network and your logins.")


def pytest_generate_tests(metafunc):
    """The contract: a test so marked runs on every runtime, or with `mounted=True` on those that mount the worktree."""
    is_root = os.getuid() == 0
    if marker := metafunc.definition.get_closest_marker("contract"):
        names = (*runtimes.FOR_ROOT, "remote", "kubernetes") if is_root else runtimes.ALL
        names = [name for name in names if not (marker.kwargs.get("mounted") and name in runtimes.COPIES)]
    elif marker := metafunc.definition.get_closest_marker("on"):
        names = marker.args
    else:
        return
    if "runtime" in metafunc.fixturenames:
        metafunc.parametrize("runtime", [pytest.param(name, marks=marks_for(name)) for name in names])


def marks_for(runtime):
    """One worker runs each engine that the tests start."""
    group = [pytest.mark.xdist_group(runtime)] * (runtime in runtimes.ROOTLESS + runtimes.FAR)
    return group + [pytest.mark.only_as_root] * (runtime in runtimes.FAR)


@pytest.fixture(scope="session")
def engines():
    with runtimes.Engines() as started:
        yield started


@pytest.fixture
def runtime():
    return "docker"


@pytest.fixture
def world(tmp_path, runtime, engines):
    world = World(tmp_path, runtime, engines.settings_for(runtime))
    world.far = engines.host_for(runtime) if runtime in runtimes.FAR else None
    yield world
    world.close()
    for bulk in (world.data / "agents", *world.data.glob("t*/*/home/.cache")):  # 300 MB each
        shutil.rmtree(bulk, ignore_errors=True)


@pytest.fixture
def internet(world):
    """The mock behind TLS, at the names in the lab's /etc/hosts. One test at a time has it."""
    with locked(Path.home() / "internet.lock"), Model(443, "93.184.216.200", world.certificate()) as server:
        yield server
        server.flowing.set()
        server.shutdown()


@pytest.fixture
def model(world):
    """Gives the user a key, and a base URL that leads to the mock."""
    with Model() as server:
        world.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": server.url}
        yield server
        server.flowing.set()
        server.shutdown()


@pytest.fixture
def serve(world):
    """Starts servers that have the files in the world's `www`, and echo any other request."""
    with ExitStack() as stack:
        has_lock = []

        def start(address, port, tls=False):
            if address.endswith((".200", ".201")) and not has_lock:  # the lab's names
                has_lock.append(stack.enter_context(locked(Path.home() / "internet.lock")))
            server = stack.enter_context(Web((address, port), world.root / "www", tls and world.certificate()))
            stack.callback(server.shutdown)
            return server

        yield start


@pytest.fixture
def site(world, serve):
    publish(world)
    return serve(PUBLIC, 80), serve(PUBLIC, 443, tls=True)
