"""Freeing what is stale."""

import pytest

pytestmark = pytest.mark.xdist_group("images")  # it frees images that no container has yet


@pytest.mark.on("docker", "bubblewrap")
def test_prune_frees_the_trash_and_asks_about_unmerged_work(world):
    world.new("live")
    before = world.traces()
    world.new("clean"), world.new()
    world.commit_inside()
    world.cli("rm", "clean", "task", "--force")
    assert world.cli("prune", "--dry-run").stdout.count("in the trash") == 2
    assert f"task of {world.repo}, in the trash: 1 commit" in world.refused("prune")
    assert "clean" not in world.cli("restore").stdout
    assert world.terminal("prune").see("1 commit").see("for good?").type("y").finish() == 0
    assert world.traces() == before


def test_a_missing_repo_may_be_an_unmounted_disk(world):
    world.new(), world.new("removed")
    world.cli("rm", "removed")
    world.repo.rename(world.home / "unmounted")
    world.repo = world.root
    assert "2 tasks kept" in world.cli("prune", "--force").stderr
    assert "may be the last copy" in world.refused("prune", "--orphans")
    assert list(world.tasks()) == ["task"]
    world.cli("prune", "--orphans", "--force")
    assert world.containers() == list(world.data.glob("t*/*")) == []


def test_a_container_without_a_task_is_freed(world):
    labels = [f"--label=claude-safe.data={world.data}", "--label=claude-safe.task=stray-1"]
    world.docker("create", "--name=claude-safe-stray-1", *labels, "claude-safe-test", "true")
    assert "Freed sandbox stray-1" in world.cli("prune").stdout
    assert world.containers() == []
