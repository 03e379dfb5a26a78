"""Remotes, pull requests, and where a task may start."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

pytestmark = pytest.mark.on("bubblewrap")
PUSH = "echo new >new; git add new; git commit -qm theirs; git tag -am v2 v2; git push -q origin HEAD:{} v2"


@pytest.mark.on("bubblewrap", "tunnel")
def test_git_fetch_goes_through_the_host_and_is_read_only(world):
    colleague = world.add_remote()
    world.new()
    world.sh(PUSH.format("main"), colleague)
    before = world.sh("git for-each-ref refs/heads refs/remotes refs/tags")
    assert world.inside("git fetch -q; git show origin/main:new; git describe origin/main") == "new\nv2"
    assert world.sh("git for-each-ref refs/heads refs/remotes refs/tags") == before
    world.sh("git gc -q --prune=now")
    world.inside("git fsck")
    assert "read-only" in world.inside("! git push origin task 2>&1")
    world.inside(f"git config remote.evil.vcs claude-safe; git config remote.evil.url {colleague}")
    assert "no remote 'evil'" in world.inside("! git fetch evil 2>&1")
    world.cli("rm", "task")


def test_from_takes_a_remote_branch_and_pr_a_pull_request(world):
    colleague = world.add_remote()
    world.sh(PUSH.format("refs/pull/7/head"), colleague)
    assert (world.new("review", "--pr", "7") / "new").exists()
    assert "no pull request 8" in world.refused("new", "other", "--pr", "8")
    world.sh("git push -q origin HEAD:feature", colleague)
    world.sh("git fetch -q")
    for number, name in enumerate(["origin/feature", "feature", "v2", world.sh("git rev-parse --short v2^{}")]):
        assert (world.new(f"t{number}", "--from", name) / "new").exists()


def test_an_adopted_branch_is_never_deleted(world):
    world.sh("git branch mine")
    assert "--adopt" in world.refused("new", "mine")
    assert "checked out" in world.refused("new", "main", "--adopt")
    world.refused("new", "mine", "--adopt", env={"CLAUDE_SAFE_IMAGE": "fails-late"})
    world.new("mine", "--adopt")
    tip = world.commit_inside(name="mine")
    world.cli("rm", "mine")
    assert world.sh("git rev-parse mine") == tip
    world.sh("git branch -f mine main")
    assert "--as" in world.refused("restore", "mine")
    world.sh(f"git branch -f mine {tip}")
    world.cli("restore", "mine")
    world.cli("rm", "mine")
    world.cli("prune")
    assert world.sh("git rev-parse mine") == tip


class GitHub(BaseHTTPRequestHandler):
    """As much of its GraphQL as `gh pr create` asks for."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        repository = {"id": "R", "name": "app", "owner": {"login": "me"}, "viewerPermission": "WRITE"}
        data = {"repository": {**repository, "defaultBranchRef": {"name": "main"}, "pullRequests": {"nodes": []}}}
        if "createPullRequest" in request["query"]:
            self.server.created.append(request["variables"]["input"])
            data = {"createPullRequest": {"pullRequest": {"id": "P", "url": "http://github.localhost/me/app/pull/1"}}}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def github(world):
    world.add_remote()
    world.sh("git remote set-url --push origin ~/origin.git; git remote set-url origin http://github.localhost/me/app")
    with ThreadingHTTPServer(("127.0.0.1", 0), GitHub) as server:
        server.created = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        proxy = f"http://127.0.0.1:{server.server_port}"
        world.env |= {"GH_HOST": "github.localhost", "GH_TOKEN": "dummy", "HTTP_PROXY": proxy, "GH_REPO": "me/app"}
        yield server
        server.shutdown()


def test_pr_pushes_from_the_host_and_opens_the_request(world, github):
    world.sh("printf '#!/bin/sh\\ntouch ~/ran' >.git/hooks/pre-push; chmod +x .git/hooks/pre-push")
    world.new()
    assert "has nothing" in world.refused("pr", "task")
    tip = world.commit_inside()
    assert world.cli("pr", "task", "--draft").stdout == "http://github.localhost/me/app/pull/1\n"
    assert (
        github.created[0].items()
        >= {"title": "Add b.txt", "headRefName": "task", "baseRefName": "main", "draft": True}.items()
    )
    assert world.sh("git -C ~/origin.git rev-parse task") == tip
    assert world.inside("echo $GH_TOKEN") == "" and not (world.home / "ran").exists()
    world.cli("rm", "task")


def test_pr_overwrites_only_its_own_last_push(world, github):
    world.new()
    world.commit_inside()
    world.cli("pr", "task")
    tip = world.inside("git commit -q --amend -m amended; git rev-parse HEAD")
    world.cli("pr", "task")
    assert world.sh("git -C ~/origin.git rev-parse task") == tip
    world.sh(
        "git fetch -q; git switch -q task; git commit -q --allow-empty -m theirs; git push -q", world.home / "colleague"
    )
    world.inside("git commit -q --amend -m again")
    world.refused("pr", "task")
    assert world.sh("git -C ~/origin.git log -1 --format=%s task") == "theirs"
