#!/bin/sh
# The sandbox's own command. Agents run `pkill python`, so the guest is started again whenever it ends.
command -v python3 >/dev/null || { echo "python3 is missing" >&2; exit 1; }
while :; do
    python3 -I -S -c 'import sys; sys.path.insert(0, "/claude-safe/in"); from guest.daemon import main; main()'
    sleep 0.2
done
