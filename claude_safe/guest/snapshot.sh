#!/bin/sh
# Write a worktree's files as a tree, without touching its index. Usage: snapshot.sh DIRECTORY GIT_DIR [MORE]
# With MORE, stdin has index entries to put in.
# Prints "whole" or "partial", then "settled" or "unfinished", then the tree.
cd "$1" || exit
export GIT_DIR="$2" GIT_WORK_TREE="$1" GIT_INDEX_FILE="$2/claude-safe-snapshot-$$"
# `git add` runs `git status` in each submodule, whose lock would fail a commit that the agent makes there just then.
export GIT_OPTIONAL_LOCKS=0
trap 'rm -f "$GIT_INDEX_FILE" "$GIT_INDEX_FILE.list"' EXIT
git() { command git -c core.fsmonitor=false -c core.safecrlf=false -c core.splitIndex=false "$@"; }

# A copy keeps the cached file times, and its own time tells git which of them to distrust.
[ ! -e "$GIT_DIR/index" ] || cp -p "$GIT_DIR/index" "$GIT_INDEX_FILE" || exit

progress=settled
for mark in MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD rebase-merge rebase-apply; do
    [ -e "$GIT_DIR/$mark" ] && progress=unfinished
done

# A lower-case tag is a file that git was told not to look at, and M is one in conflict.
git ls-files -v | grep -v '^[HS] ' >"$GIT_INDEX_FILE.list"
if [ -s "$GIT_INDEX_FILE.list" ]; then
    grep -q '^[Mm] ' "$GIT_INDEX_FILE.list" && progress=unfinished
    sed -n 's/^[hs] //p' "$GIT_INDEX_FILE.list" | git update-index --no-assume-unchanged --stdin
fi

if git add --all --sparse --ignore-errors; then echo whole; else echo partial; fi
echo $progress
[ -z "$3" ] || git update-index -z --index-info
git write-tree
