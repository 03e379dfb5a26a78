#!/bin/sh
# The agent's pane. When the agent ends, its output stays and a shell follows.
trap : INT QUIT
sh /claude-safe/in/guest/bin/resume-agent
printf '\n[The agent ended with status %s. Type resume-agent to go on, or Ctrl-b d to leave.]\n' "$?"
exec "$SHELL" -l
