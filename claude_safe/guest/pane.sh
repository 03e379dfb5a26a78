#!/bin/sh
# An agent's pane. Usage: pane.sh AGENT
# When the agent ends, its output stays and a shell follows.
trap : INT QUIT
export CLAUDE_SAFE_WINDOW="$1"
sh /claude-safe/in/guest/bin/resume-agent
printf '\n[The agent ended with status %s. Type resume-agent to go on, or Ctrl-b d to leave.]\n' "$?"
exec "$SHELL" -l
