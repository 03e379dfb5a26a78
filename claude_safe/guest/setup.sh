#!/bin/sh
# Get the project ready, once, before the agent starts. The log stays in the home.
log=$HOME/.claude-safe/setup.log
cache=/claude-safe/cache

has() { command -v "$1" >/dev/null; }
run() { echo "+ $*"; "$@"; }
# A toolchain that the sandbox lacks is no reason to keep the agent from working.
with() { if has "$1"; then run "$@"; else echo "Skipped, since the sandbox has no $1: $*"; fi; }
node_tool() { if has "$1"; then run "$@"; else with npx --yes "$@"; fi; }

# npm unpacks and checks every package again, which takes several times as long as unpacking its own result.
npm_install() {
    if ! has npm || grep -qE '"(workspaces|(pre|post)?install)" *:|"(file|link):' package.json; then
        with npm ci --prefer-offline --no-audit --no-fund
        return
    fi
    kept=$cache/node_modules/$({ cat package.json package-lock.json; node --version; uname -m; } | sha256sum | cut -c-32).tar
    if [ -e "$kept" ]; then
        run tar -xf "$kept"
        ! grep -q '"prepare" *:' package.json || run npm run prepare
    else
        run npm ci --prefer-offline --no-audit --no-fund
        mkdir -p node_modules "${kept%/*}"
        draft=$(mktemp "$kept.XXXXXX")
        { tar -cf "$draft" node_modules && mv "$draft" "$kept"; } || rm -f "$draft"
    fi
}

pip_install() {
    if has uv; then
        run uv venv --quiet --allow-existing
        run uv pip install --python .venv --requirements requirements.txt
    else
        run python3 -m venv .venv
        run .venv/bin/pip install --requirement requirements.txt
    fi
}

by_lockfile() {
    if [ -e uv.lock ]; then with uv sync --frozen
    elif [ -e poetry.lock ]; then if has poetry; then run poetry install; else with uvx poetry install; fi
    elif [ -e requirements.txt ]; then pip_install
    fi
    if [ -e pnpm-lock.yaml ]; then node_tool pnpm install --frozen-lockfile
    elif [ -e yarn.lock ]; then node_tool yarn install --frozen-lockfile
    elif [ -e bun.lock ] || [ -e bun.lockb ]; then node_tool bun install --frozen-lockfile
    elif [ -e package-lock.json ]; then npm_install
    fi
    [ ! -e Cargo.lock ] || with cargo fetch --locked
    [ ! -e go.sum ] || with go mod download
}

set_up() {
    if [ -s /claude-safe/in/setup ]; then "$SHELL" -e /claude-safe/in/setup
    elif [ -x .cmux/setup ]; then .cmux/setup
    elif [ -e .cmux/setup ]; then "$SHELL" -e .cmux/setup
    else by_lockfile
    fi
}

{ (set -e; set_up) </dev/null 2>&1; echo $? >"$log.status"; } | tee "$log"
read -r status <"$log.status"
[ "$status" = 0 ] || { printf '\n[The set-up failed. Its log is %s. resume-agent tries again.]\n' "$log"; exit 1; }
