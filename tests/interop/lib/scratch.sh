# shellcheck shell=bash
# Sourced by interop tests: a scratch project, servers that stop with the test, and plain assertions.
set -euo pipefail
: "${DSH:?run this through \`just interop\`}" "${DSH_CACHE:?run this through \`just interop\`}"

# Not in a temporary folder, where the sandbox would allow every write.
mkdir -p "$DSH_CACHE/tests"
scratch=$(mktemp -d "$DSH_CACHE/tests/interop-XXXXXX")
mkdir "$scratch"/{home,dsh-home,workspace}
git init --quiet "$scratch/workspace"
servers=()
trap 'kill "${servers[@]}" 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# expect TEXT WANTED
expect() {
  [[ $1 == *"$2"* ]] || fail "expected \"$2\" in:"$'\n'"$1"
}

# Runs the binary in the scratch workspace, with none of the caller's keys or settings.
dsh() {
  env --ignore-environment --chdir="$scratch/workspace" PATH="$PATH" HOME="$scratch/home" LANG=C.UTF-8 \
    DSH_HOME="$scratch/dsh-home" timeout 300 "$DSH" "$@"
}

free_port() {
  python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# serve URL COMMAND...: starts a server, and waits until URL answers.
serve() {
  local url=$1 log=$scratch/server-${#servers[@]}.log deadline=$((SECONDS + 600))
  "${@:2}" >"$log" 2>&1 &
  servers+=($!)
  until curl --silent --fail --noproxy '*' --max-time 5 --output /dev/null "$url"; do
    if ! kill -0 $! 2>/dev/null || ((SECONDS > deadline)); then
      fail "$2 did not start:"$'\n'"$(tail -n 30 "$log")"
    fi
    sleep 0.2
  done
}

# python_with NAME PIP_ARGUMENT...: prints the path of a Python that has these packages.
python_with() {
  local venv
  venv=$DSH_CACHE/$1-$(echo "$*" | cksum | cut -d' ' -f1)
  if [[ ! -f $venv/installed ]]; then
    python3 -m venv --clear "$venv" && "$venv/bin/pip" install --quiet "${@:2}" >&2 && touch "$venv/installed"
  fi
  [[ -f $venv/installed ]] && echo "$venv/bin/python"
}

# Runs a program that starts the binary itself, with none of the caller's keys or settings, and with our Python
# package and the obedient model to import.
client() {
  local root=$PWD
  env --ignore-environment --chdir="$scratch/workspace" PATH="$PATH" HOME="$scratch/home" LANG=C.UTF-8 \
    DSH_HOME="$scratch/dsh-home" DSH_BIN="$DSH" DEEPSEEK_API_KEY=dummy PYTHONDONTWRITEBYTECODE=1 \
    PYTHONPATH="$root/crates/python:$root/tests/interop/lib" timeout 600 "$@"
}

# The text of the last tool result in the only session.
last_result() {
  grep --no-filename '^{"type":"tool/result"' "$scratch"/dsh-home/sessions/*/*/session.jsonl | tail -n 1 |
    python3 -c 'import json; print(json.loads(input())["data"]["message"]["content"][0]["content"][0]["text"])'
}
