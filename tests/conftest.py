import os
import shutil

import pytest
from hypothesis import settings

from support.model import Model
from support.world import IMAGE, KEY, World

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_configure():
    if "LAB" not in os.environ:
        raise pytest.UsageError("Run scripts/test: it keeps the tests away from your network and your logins.")


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")


def settings_for(runtime):
    need(os.environ["LAB_DOCKER"], "Docker")
    return {"DOCKER_HOST": os.environ["LAB_DOCKER"], "CLAUDE_SAFE_IMAGE": IMAGE}


@pytest.fixture
def runtime():
    return "docker"


@pytest.fixture
def world(tmp_path, runtime):
    world = World(tmp_path, settings_for(runtime))
    yield world
    world.close()
    shutil.rmtree(world.data / "agents", ignore_errors=True)  # 300 MB each


@pytest.fixture
def model(world):
    """Gives the user a key, and a base URL that leads to the mock."""
    with Model() as server:
        world.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": server.url}
        yield server
        server.flowing.set()
        server.shutdown()
