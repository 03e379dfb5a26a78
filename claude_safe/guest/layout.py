"""Where things are inside every sandbox."""

ROOT = "/claude-safe"
INBOX = "/claude-safe/in"  # read-only: this code, the brief, the prompt, settings
GIT = "/claude-safe/git"  # the private git dirs
STORES = "/claude-safe/stores"  # read-only: the host's git objects
AGENTS = "/claude-safe/agents"  # read-only: the agent store
CACHE = "/claude-safe/cache"  # package caches, shared by one repo's tasks
KUBE = "/claude-safe/kube"
SETUPS = "/claude-safe/setups"  # read-only: the user's skills and plugins
LOGINS = "/claude-safe/logins"  # those that an agent keeps itself

# In memory, so that each start is fresh. The shell scripts beside this file name it too.
LIVE = "/dev/shm/claude-safe"
GATE = f"{LIVE}-gate"  # the host service's sockets: mounted, or made by the tunnel
DOOR = f"{LIVE}-door"  # the guest's socket
GATE_SOCKETS = ("gateway", "status", "fetch")
DELIVERED = f"{LIVE}-delivered"  # where nothing is mounted, the guest starts once this exists
STATE = f"{LIVE}/state"
REPORT = f"{LIVE}/report"  # a link to the file in which the agent records its own progress
SSH_AGENT, DOCKER = f"{LIVE}/ssh-agent", f"{LIVE}/docker.sock"  # when the user shares theirs
PANE = f"{LIVE}/pane"  # the first agent's: its process, and its id in tmux
SILENT = f"{LIVE}/silent"  # touched when the tunnel gives up on the host
SENT = f"{LIVE}/sent"  # the state in which the agent was last sent a message
PYTHON = f"{LIVE}/python3"  # the guest's own, whatever a project puts first on PATH

RELAY_PORT = 47128
FORWARDS = "forwards.claude-safe.invalid"  # its ports number what the user forwards
RELAY_URL = f"http://127.0.0.1:{RELAY_PORT}"


def python(module: str, program: str = PYTHON) -> list[str]:
    """The command that runs one of the guest's modules, whatever the environment and directory hold."""
    code = f"import sys; sys.path.insert(0, '{INBOX}'); from guest.{module} import main; main()"
    return [program, "-I", "-S", "-c", code]
