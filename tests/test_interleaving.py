"""The agent's git, the user's git and our commands, in any order."""

import itertools
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from support.world import World

GC = "git reflog expire --expire=now --expire-unreachable=now --all; git gc -q --prune=now"
AGENT_GC = "git -c gc.reflogExpire=now -c gc.reflogExpireUnreachable=now gc -q --prune=now"
USERS = "git rev-parse keep; git branch --show-current; git stash list; git status --short; cat a.txt staged .env"
live = precondition(lambda self: not self.is_removed)


class Interleaving(RuleBasedStateMachine):
    def __init__(self, root, runtime_settings):
        super().__init__()
        self.world = world = World(Path(tempfile.mkdtemp(dir=root)), "bubblewrap", runtime_settings)
        world.sh("git branch keep; echo mine >>a.txt; echo staged >staged; git add staged; echo secret >.env")
        self.users, self.main = world.sh(USERS), world.sh("git rev-parse main")
        self.path = world.new()
        self.numbers = itertools.count()
        self.reported = set()  # every tip that the host has shown
        self.is_removed = False
        self.left_behind = ""

    def teardown(self):
        self.world.close()

    def write(self):
        number = next(self.numbers)
        return f"echo {number} >f{number}"

    def holdings(self):
        return self.world.inside("git rev-parse HEAD; git stash list --format=%H; git status --short; ls; git fsck >&2")

    @live
    @rule(step=st.sampled_from(["commit", "commit", "edit", "amend", "rebase", "stash", "reset", "gc"]))
    def agent(self, step):
        has_commits = "[ $(git rev-list --count main..HEAD) = 0 ] ||"
        script = {
            "commit": f"{self.write()}; git add .; git commit -qm agent",
            "edit": self.write(),
            "amend": f"{has_commits} {{ {self.write()}; git add .; git commit -q --amend -m amended; }}",
            "rebase": "git rebase -q --force-rebase main || git rebase --abort",
            "stash": f"{self.write()}; git stash -qu",
            "reset": f"{has_commits} git reset -q --hard HEAD~",
            "gc": AGENT_GC,
        }[step]
        self.world.inside(script)

    @rule(step=st.sampled_from(["commit", "gc"]))
    def user(self, step):
        number = next(self.numbers)
        self.world.sh(GC if step == "gc" else f"touch u{number}; git add u{number}; git commit -qm user u{number}")
        self.main = self.world.sh("git rev-parse main")

    @live
    @rule()
    def user_commits_in_the_task(self):
        retrying = "until git add . && git commit -qm host; do sleep 0.1; done"
        self.world.sh(f"{self.write()}; {retrying}", self.path)

    @live
    @rule(style=st.sampled_from([(), ("--squash",), ("--rebase",)]), then_undo=st.booleans())
    def merge(self, style, then_undo):
        world = self.world
        promised = world.cli("diff", "task", "--name-only").stdout.strip()
        done = world.cli("merge", "task", *style, code=None)
        if done.returncode:
            assert "Nothing has changed" in done.stderr, done.stderr
            return
        assert world.sh(f"git diff --name-only {self.main} main") == promised
        world.sh(
            f"git merge-base --is-ancestor {self.main} main; git diff --quiet --diff-filter=D {self.main} main -- 'u*'"
        )
        if promised and then_undo:
            world.cli("undo")
        else:
            self.main = world.sh("git rev-parse main")

    @live
    @rule(style=st.sampled_from([(), ("--rebase",)]))
    def sync(self, style):
        self.world.cli("sync", "task", *style)

    @live
    @rule()
    def stop(self):
        self.world.cli("stop", "task")

    @live
    @rule()
    def remove(self):
        self.left_behind = self.holdings()
        self.world.cli("rm", "task", "--force")
        self.is_removed = True

    @precondition(lambda self: self.is_removed)
    @rule()
    def restore(self):
        self.world.cli("restore", "task")
        self.is_removed = False
        assert self.holdings() == self.left_behind

    @invariant()
    def all_that_was_reported_is_kept(self):
        if not self.is_removed:
            self.reported.add(self.world.sh("git rev-parse task"))
        assert self.world.sh(f"git rev-list --objects {' '.join(self.reported)} --not --all") == ""

    @invariant()
    def nothing_of_the_users_has_changed(self):
        assert (self.world.sh(USERS), self.world.sh("git rev-parse main")) == (self.users, self.main)


@pytest.mark.timeout(900)
def test_no_order_loses_work(tmp_path, engines):
    limits = settings(
        max_examples=12, stateful_step_count=25, suppress_health_check=list(HealthCheck), phases=["generate"]
    )
    run_state_machine_as_test(lambda: Interleaving(tmp_path, engines.settings_for("bubblewrap")), settings=limits)
