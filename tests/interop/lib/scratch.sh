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
