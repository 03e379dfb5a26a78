#!/bin/sh
# Start an agent in tmux. Usage: launch.sh AGENT COLUMNS ROWS, with the agent's variables on stdin.
# The name ends in + for any agent but the task's first, which alone reports its state.
live=/dev/shm/claude-safe agent=$1
cat >"$live/env-$agent"
pane() {
    tmux -u -f /claude-safe/in/tmux.conf "$@" -n "${agent%+}" -P -F '#{pane_pid} #{pane_id}' sh /claude-safe/in/guest/pane.sh "$agent"
}
[ "$agent" != "${agent%+}" ] || echo starting >"$live/state"
made=$(pane new-session -d -s task -x "$2" -y "$3" 2>/dev/null || pane new-window -t task) || exit
[ "$agent" != "${agent%+}" ] || echo "$made" >"$live/pane"
