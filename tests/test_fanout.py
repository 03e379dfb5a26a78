"""One command that starts several tasks."""

import pytest

from support.terminal import eventually

OTHER = '[agents.other]\ncommand = "echo other >b.txt; sleep 100; :"\n'
# Each notes how many are at work, in the cache that a repo's tasks share.
COUNTING = (
    "cd /claude-safe/cache; touch at-$CLAUDE_SAFE_TASK; sleep 1; ls at-* | wc -l >>counts; rm at-$CLAUDE_SAFE_TASK"
)


def test_one_prompt_runs_several_ways_and_the_results_compare(world):
    world.configure(OTHER)
    world.cli("new", "try", "echo shell >b.txt; echo same >a.txt", "-a", "shell,other")
    assert {name: row["agent"] for name, row in world.tasks().items()} == {"try-shell": "shell", "try-other": "other"}
    world.cli("wait", "try-shell")
    world.inside("echo same >a.txt", "try-other")
    world.sh("echo later >c.txt; git add .; git commit -qm later")
    world.cli("sync", "try-other")
    patch = world.cli("diff", "try-shell", "try-other").stdout
    assert patch.endswith("-shell\n+other\n") and patch.count("diff --git") == 1

    world.cli("new", "again", "true", "--count", "3")
    assert {"again-1", "again-2", "again-3"} < set(world.tasks())


def test_nothing_starts_unless_all_can(world):
    world.sh("git branch try-2")
    before = world.traces()
    assert "try-2" in world.refused("new", "try", "true", "--count", "3")
    assert "no agent 'clod'" in world.refused("new", "try", "true", "-a", "shell,clod")
    for text, cause in {
        "one true\rtwo": "'two' has no prompt",
        "one true\nONE true": "cannot have both",
        "one true\nt..o true": "cannot be a task's name",
        "# nothing": "lists no tasks",
        '[[task]]\nname = "a"\npromt = "b"': "promt",
        "".join(f"t{number} true\n" for number in range(201)): "at most 200",
    }.items():
        assert cause in world.refused("new", "--batch", "-", stdin=text)
    assert "Would start 'one'" in world.cli("new", "--batch", "-", "--dry-run", stdin="one true").stdout
    assert world.traces() == before


@pytest.mark.on("bubblewrap")
def test_a_batch_keeps_to_its_limit_and_outlives_the_terminal(world):
    lines = ["\ufeff# The list", "", *(f"t{number}: {COUNTING}" for number in range(5))]
    (world.root / "tasks.txt").write_bytes("\r\n".join(lines).encode())
    terminal = world.terminal("new", "--batch", str(world.root / "tasks.txt"), "--jobs", "2").see("Started 't1'")
    terminal.child.ptyproc.fileobj.close()  # a hang-up, without pexpect's kill after it
    terminal.child.closed = True
    eventually(lambda: len(world.tasks()) == 5, 30)
    world.cli("wait", *world.tasks())
    counts = world.inside("cat /claude-safe/cache/counts", "t0").split()
    assert len(counts) == 5 and max(counts) == "2"

    world.sh(f"printf '\\nmore true' >>{world.root}/tasks.txt")
    again = world.cli("new", "--batch", world.root / "tasks.txt").stdout
    assert again.count("Already started") == 5 and "Started 'more'" in again


def test_a_batch_in_toml_chooses_for_each_task(world):
    world.configure(OTHER)
    world.sh("git branch old; git commit -q --allow-empty -m later")
    text = '[[task]]\nname = "a"\nprompt = """\necho 1 >x\necho 2 >>x"""\nfrom = "old"\n'
    world.cli("new", "--batch", "-", stdin=text + '[[task]]\nname = "b"\nprompt = "hi"\nagent = "other"\n')
    world.cli("wait", "a")
    assert world.inside("cat x; git log --format=%s", "a") == "1\n2\nfirst"
    assert world.tasks()["b"]["agent"] == "other"
