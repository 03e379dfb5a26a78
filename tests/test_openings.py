"""Each opt-in is one key, and off by default."""

import os
import shutil
import socket
import subprocess
import tomllib

import pytest

from claude_safe.system import write_files
from support.runtimes import need
from support.terminal import eventually
from support.world import KEY

ALL = """
[share]
read_only = ["~/Code"]
writable = ["~/out"]
ssh = true
gh = true
[env]
forward = ["MY_TOKEN"]
set = { MODE = "it's $test" }
"""
LOOK = "cat ~/Code/f ~/.ssh/config ~/.config/gh/hosts.yml 2>/dev/null; echo $MY_TOKEN $MODE"


@pytest.mark.contract(mounted=True)
def test_directories_and_variables(world):
    write_files(world.home, {"Code/f": "code\n", ".ssh/config": "ssh\n", ".config/gh/hosts.yml": "gh\n", "out/f": ""})
    world.env["MY_TOKEN"] = KEY
    assert "Open" not in world.cli("new", "closed").stderr
    assert world.inside(LOOK.replace("null;", "null ||"), "closed") == ""
    world.configure(ALL)
    line = "Open to this task: ~/.ssh, gh's config, read-only ~/Code, writable ~/out, variable MY_TOKEN."
    assert line in world.cli("new", "task").stderr
    assert world.inside(LOOK) == f"code\nssh\ngh\n{KEY} it's $test"
    world.inside("! touch ~/Code/g && ! touch ~/.ssh/g && echo written >~/out/f")
    assert (world.home / "out/f").read_text() == "written\n"
    assert world.run(["grep", "-rlF", KEY, world.data], code=1).stdout == ""


@pytest.mark.parametrize("entry", ["~", "~/.local", "~/.config", "/", "~/missing"])
def test_a_share_that_would_give_away_everything_is_refused(world, entry):
    world.configure(f'share.read_only = ["{entry}"]')
    before = world.traces()
    assert entry in world.refused("new", "task")
    assert world.traces() == before


@pytest.mark.on("bubblewrap")
def test_git_pushes_over_ssh_with_the_users_agent(world):
    need(shutil.which("sshd"), "sshd")
    world.add_remote()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    world.sh("ssh-keygen -qt ed25519 -N '' -f ~/key")
    options = [
        f"-oAuthorizedKeysFile={world.home}/key.pub",
        "-oStrictModes=no",
        "-oPidFile=none",
        "-oListenAddress=127.0.0.1",
    ]
    sshd = subprocess.Popen([shutil.which("sshd"), "-Df/dev/null", f"-h{world.home}/key", f"-p{port}", *options])
    world.env["SSH_AUTH_SOCK"] = path = f"{os.environ['LAB_RUN']}/agent-{port}"
    agent = subprocess.Popen(["ssh-agent", "-Da", path], stdout=subprocess.DEVNULL)
    try:
        eventually(lambda: os.path.exists(path) and socket.socket().connect_ex(("127.0.0.1", port)) == 0)
        world.sh(f"ssh-add -q ~/key; git remote set-url origin ssh://127.0.0.1:{port}$HOME/origin.git")
        world.configure(f'share.ssh_agent = true\nnetwork.allow = ["127.0.0.1:{port}"]')
        world.new()
        tip = world.commit_inside()
        world.inside(
            "mkdir -p ~/.ssh; echo 'StrictHostKeyChecking no' >~/.ssh/config; git push -q origin task; test ! -e ~/key"
        )
        assert world.sh("git -C ~/origin.git rev-parse task") == tip
    finally:
        sshd.terminate(), agent.terminate()


def test_only_the_chosen_kube_contexts_enter(world):
    need(shutil.which("kubectl"), "kubectl")
    for name in ("dev", "prod"):
        world.sh(f"""
            kubectl config set-cluster {name} --server=https://{name}.example
            kubectl config set-credentials {name} --token={name}-token
            kubectl config set-context {name} --cluster={name} --user={name}""")
    world.configure('share.kube = ["dev"]')
    world.new()
    inside = world.inside("cat $KUBECONFIG")
    assert "dev-token" in inside and "prod" not in inside
    world.cli("stop", "task")
    assert world.run(["grep", "-rl", "dev-token", world.data], code=1).stdout == ""
    world.configure('share.kube = ["staging"]')
    assert "no context 'staging'" in world.refused("start", "task")


@pytest.mark.on("docker", "tunnel")
def test_the_docker_socket_limits_and_engine_options(world):
    world.configure("share.docker = true\n[limits]\nmemory_mb = 512\ncpus = 1.5\n[engine.options]\nShmSize = 8388608")
    assert "root on the engine's machine" in world.cli("new", "task").stderr
    assert world.inside("curl -sS --noproxy '*' --unix-socket ${DOCKER_HOST#unix://} http://x/_ping") == "OK"
    form = "--format={{.HostConfig.Memory}} {{.HostConfig.NanoCpus}} {{.HostConfig.ShmSize}}"
    assert world.docker("inspect", form, *world.containers()) == "536870912 1500000000 8388608"


@pytest.mark.on("bubblewrap")
def test_tailscales_socket(world):
    world.configure("share.tailscale = true")
    assert "needs Tailscale" in world.refused("new", "task")
    script = "mount -t tmpfs run /run; mkdir /run/tailscale; touch /run/tailscale/tailscaled.sock; claude-safe new task"
    world.run(["unshare", "-rm", "sh", "-ec", script])
    assert world.inside("ls /var/run/tailscale") == "tailscaled.sock"


THEIRS = """\ufeff# mine\r
export CLAUDE_SAFE_MEMORY="2g"  # enough\r
CLAUDE_SAFE_NETWORK=host\r
CLAUDE_SAFE_RO_DIRS="$HOME/Code ${HOME}/docs"\r
CLAUDE_SAFE_RW_DIRS="$(touch $HOME/ran)"\r
CLAUDE_SAFE_MOUNT_SSH=false\r
touch $HOME/ran\r
"""


@pytest.mark.on("bubblewrap")
def test_the_shell_tools_config_is_imported_with_a_yes_for_each_opening(world):
    write_files(world.config.parent, {"config.sh": THEIRS})
    terminal = world.terminal("install").see("Where should").type("\r").see("Which agent").type("\r")
    terminal.see("Import settings").type("y").see('"host" opens').type("n").see('docs"] opens').type("y")
    terminal.see("Not imported: RW_DIRS, network.mode").see("ready now").type("n").finish()
    values = tomllib.loads(world.config.read_text())
    assert (values["limits"], values["share"]) == ({"memory_mb": 2048}, {"read_only": ["~/Code", "~/docs"]})
    assert "network" not in values and not (world.home / "ran").exists()
    world.config.unlink()
    world.cli("install", "--yes")
    assert "share" not in world.config.read_text()


@pytest.mark.on("bubblewrap")
def test_the_shell_tools_notify_command_gets_the_message_as_one_word(world):
    write_files(world.config.parent, {"config": 'CLAUDE_SAFE_NOTIFY_CMD="sh tell -u"\n'})
    write_files(world.home, {"tell": 'echo "$# $1 $2" >said'})
    terminal = world.terminal("install").see("Where should").type("\r").see("Which agent").type("\r")
    terminal.see("Import settings").type("y").see("opens").type("y").see("ready now").type("n").finish()
    world.new("task", "true")
    eventually(lambda: world.sh("cat ~/said || true").startswith("2 -u app: 'task' "))
