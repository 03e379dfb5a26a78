"""The repos that people really have."""

import os
import platform
import re

import pytest

from support.runtimes import need

pytestmark = pytest.mark.on("docker")
GROW = """
    mkdir in out; echo in >in/f; echo out >out/f; git add .; git commit -qm second
    echo newer >out/f; git commit -qam third; git config uploadpack.allowFilter true; cd ~"""
KINDS = {
    "shallow": "git clone -q --depth 1 file://$HOME/app it",
    "partial": "git clone -q --filter=blob:none file://$HOME/app it",
    "sparse": "git clone -q app it; git -C it sparse-checkout set in",
    "sparse-index-partial": "git clone -q --sparse --filter=blob:none file://$HOME/app it; "
    "git -C it sparse-checkout set --sparse-index in",
    "alternates": "git clone -q --shared app middle; git clone -q --shared middle it",
    "split-index": "git clone -q app it; cd it; git config core.splitIndex true; git update-index --split-index",
    "bare-layout": "git clone -q --bare app it.git; git -C it.git worktree add -q ../it main",
    "linked-worktree": "git -C app worktree add -q ../it",
    "sha256": "git init -q --object-format=sha256 it; cd it; cp -r ../app/* .; git add .; git commit -qm all",
    "reftable": "git init -q --ref-format=reftable it; cd it; cp -r ../app/* .; git add .; git commit -qm all",
    "odd-path": "git clone -q app 'é $x [1]'; ln -s 'é $x [1]' it",
}


def use_newer_git(world):
    """The test image's, run on the host with that image's libraries."""
    archive, root, machine = f"{os.environ['LAB']}/test.tar", world.root / "newer", platform.machine()
    need(os.path.exists(archive), "A git with reftable")
    libraries = f"usr/lib/{machine}-linux-gnu"
    members = " ".join(f"'./{libraries}/{name}*'" for name in ("ld-linux", "libc.so", "libz.so", "libpcre2-8"))
    world.sh(f"mkdir -p {root}/bin; tar -xf {archive} -C {root} --wildcards ./usr/bin/git {members}")
    loader = next((root / libraries).glob("ld-linux*"))
    command = f"{loader} --library-path {root}/{libraries} {root}/usr/bin/git"
    (root / "bin/git").write_text(f'#!/bin/sh\nGIT_EXEC_PATH={root}/bin exec {command} "$@"\n')
    (root / "bin/git").chmod(0o755)
    world.env["PATH"] = f"{root}/bin:{world.env['PATH']}"


@pytest.fixture(params=KINDS)
def kind(world, request):
    if request.param == "reftable":
        use_newer_git(world)
    world.sh(f"{GROW}; {KINDS[request.param]}")
    world.repo = world.home / "it"
    return request.param


def test_a_task_from_start_to_finish(world, kind):
    path = world.new(cwd=world.repo / "in")
    assert world.inside("git status --short; git log --oneline >/dev/null; git gc -q; cat in/f") == "in"
    assert (path / "out").exists() == ("sparse" not in kind)
    assert world.commit_inside("in/g") == world.sh("git rev-parse HEAD; git status --short", path)
    world.sh("echo host >in/h; git add .; git commit -qm host", path)
    world.sh("mkdir -p out; echo user >out/u; git add --sparse out/u; git commit -qm user")
    world.cli("sync", "task")
    assert world.inside("git status --short; echo loose >in/loose; git show HEAD:out/u") == "user"
    assert world.cli("diff", "task", "--name-only").stdout == "in/g\nin/h\nin/loose\n"
    world.cli("rm", "task", "--force")
    world.sh("git gc -q --prune=now")
    world.cli("restore", "task")
    world.cli("merge", "task", "--squash", "--rm")
    assert (
        world.sh("git status --short; git show --name-only --format=; git fsck --no-dangling") == "in/g\nin/h\nin/loose"
    )


def test_in_place(world, kind):
    world.cli("-d")
    assert world.inside("git status --short", ".") == ""
    assert world.commit_inside("in/g", name=".") == world.sh("git rev-parse HEAD; git status --short")


def test_a_partial_clone_gets_old_files_through_the_host(world):
    world.sh(f"{GROW}; {KINDS['partial']}")
    world.repo = world.home / "it"
    world.new()
    assert world.inside("git show HEAD~:out/f") == "out"


def test_a_bare_repo_and_a_detached_head_as_the_starting_point(world):
    world.sh("git clone -q --bare . ~/bare.git; git switch -q --detach")
    for place in (world.home / "bare.git", world.repo):
        world.new(cwd=place)
        world.commit_inside(cwd=place)
    world.cli("merge", "task", cwd=world.home / "bare.git")
    assert "--into" in world.refused("merge", "task")
    world.cli("merge", "task", "--into", "main")
    assert world.sh("git show main:b.txt; git -C ~/bare.git show main:b.txt") == "two\ntwo"


def test_lfs(world):
    world.sh("git lfs install >/dev/null; git lfs track '*.bin'; seq 999 >old.bin; git add .; git commit -qm lfs")
    path = world.new()
    assert world.inside("rm old.bin; git checkout -q old.bin; wc -l <old.bin; git status --short") == "999"
    world.commit_inside("new.bin", "committed")
    world.inside("echo loose >loose.bin")
    world.cli("merge", "task", "--squash")
    assert world.sh("cat new.bin loose.bin; git status --short; git lfs fsck") == "committed\nloose\nGit LFS fsck OK"
    assert world.sh("git show HEAD:new.bin").startswith("version https://git-lfs")
    assert not (path / "dev").exists()

    world.inside("""
        echo x >bad.bin; git add .; name=$(sha256sum bad.bin | cut -c-64); touch -d yesterday bad.bin; git add .
        echo y >$(find /claude-safe/git/0/lfs/objects -name $name); git commit -qm bad""")
    assert "is damaged" in world.refused("merge", "task")


@pytest.fixture
def nested(world):
    world.make_repo("inner")
    world.sh("git submodule -q add ~/inner deep; git commit -qm deep", world.make_repo("lib"))
    world.sh("git submodule -q add ~/lib libs/lib; git submodule -q update --init --recursive; git commit -qm lib")


@pytest.mark.usefixtures("nested")
class TestSubmodules:
    @pytest.mark.xdist_group("images")  # it frees images that no container has yet
    def test_work_in_them_lands_and_outlives_the_task(self, world):
        before = world.sh("cat .git/modules/libs/lib/config")
        path = world.new()
        assert world.inside("cat libs/lib/deep/a.txt; git status --short") == "one"
        world.inside(
            "! mv libs moved && ! mv libs/lib libs/x && ! rm libs/lib/.git && ! tee libs/lib/deep/.git </dev/null"
        )
        tip = world.inside("cd libs/lib; echo two >a.txt; git commit -qam two; git rev-parse HEAD")
        assert world.sh("git rev-parse HEAD; git status --short", path / "libs/lib") == tip
        world.inside("echo loose >libs/lib/deep/loose")
        assert re.findall(r"^\+\+\+ b/(.*)", world.cli("diff", "task").stdout, re.MULTILINE) == [
            *("libs/lib", "libs/lib/a.txt", "libs/lib/deep", "libs/lib/deep/loose")
        ]
        assert "1 uncommitted file in libs/lib/deep" in world.refused("rm", "task")
        world.cli("rm", "task", "--force")
        world.cli("restore", "task")
        assert "git submodule update" in world.cli("merge", "task", "--squash", "--rm").stderr
        world.cli("prune", "--force")
        world.sh("git submodule -q foreach --recursive git gc -q --prune=now; git submodule -q update --recursive")
        assert world.sh("cat libs/lib/a.txt libs/lib/deep/loose; git status --short") == "two\nloose"
        assert world.sh("cat .git/modules/libs/lib/config") == before

    def test_looking_at_the_work_takes_none_of_the_agents_locks(self, world):
        world.new()
        indexes = "stat -c '%i %y' /claude-safe/git/*/index"
        before = world.inside(f"touch -d yesterday a.txt libs/lib/a.txt libs/lib/deep/a.txt; {indexes}")
        world.cli("diff", "task")
        assert world.inside(indexes) == before

    def test_sync_moves_them_too(self, world):
        world.new()
        world.sh("cd libs/lib; echo bumped >a.txt; git commit -qam bump; cd ../..; git commit -qam bump")
        world.cli("sync", "task")
        assert world.inside("cat libs/lib/a.txt; git status --short") == "bumped"
        assert world.cli("diff", "task").stdout == ""

    def test_in_place_they_are_covered_too(self, world):
        world.cli("-d")
        tip = world.inside("cd libs/lib; git config a.b c; git commit -qm x --allow-empty; git rev-parse HEAD", ".")
        assert world.sh("git rev-parse HEAD; ! git config a.b", world.repo / "libs/lib") == tip

    def test_one_that_is_not_initialised_is_named(self, world):
        world.sh("git submodule -q deinit --force libs/lib")
        assert "libs/lib is empty" in world.cli("new", "task").stderr
        world.commit_inside()
        world.cli("merge", "task", "--rm")


def test_worktreeinclude_copies_chosen_ignored_files_once_trusted(world):
    world.sh("""
        printf '.env\\n*.key\\ncerts/\\n' >.gitignore; git commit -qam ignore; mkdir api certs
        for f in .env api/.env certs/a other.key untracked; do echo $f >$f; done; ln -s ~/.gitconfig certs/link""")
    (world.repo / ".worktreeinclude").write_bytes(b"\xef\xbb\xbf.env\r\n\r\n# mine\r\ncerts/\r\nuntracked\r\n")
    assert not (world.new("before") / ".env").exists()
    assert "certs/" in world.cli("trust", "--yes").stdout
    world.new("task", "--from", "HEAD~")
    assert world.inside("cat .env api/.env certs/a; git status --short") == ".env\napi/.env\ncerts/a"
    world.inside("! cat other.key && ! cat untracked && test -L certs/link")


def test_a_repo_that_was_moved_keeps_its_tasks(world):
    path = world.new()
    world.new("removed")
    world.cli("rm", "removed")
    world.repo = world.repo.rename(world.home / "moved")
    assert list(world.tasks()) == ["task"]
    assert world.commit_inside() == world.sh("git rev-parse HEAD", path)
    world.inside("! tee .git </dev/null")
    world.cli("stop", "task")
    world.cli("merge", "task", "--rm")
    world.cli("restore", "removed")
