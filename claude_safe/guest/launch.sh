#!/bin/sh
# Start the agent in tmux. Usage: launch.sh WINDOW COLUMNS ROWS
live=/dev/shm/claude-safe
echo working >"$live/state"
pane() {
    tmux -u -f /claude-safe/in/tmux.conf "$@" -n "$window" -P -F '#{pane_pid}' sh /claude-safe/in/guest/pane.sh
}
window=$1
{ pane new-session -d -s task -x "$2" -y "$3" 2>/dev/null || pane new-window -t task; } >"$live/pane"
