# shellcheck shell=bash disable=SC2154 # $scratch comes from scratch.sh.
# Sourced after scratch.sh: the official MCP servers and conformance suite, and a model that plays a script.

# Sets $peers, and puts Node and the packages' commands on the PATH.
install_mcp_peers() {
  local node=$DSH_CACHE/node-24
  peers=$DSH_CACHE/mcp-peers-1
  [[ -x $node/bin/node ]] || micromamba create --yes --quiet --prefix "$node" --channel conda-forge nodejs=24
  PATH=$node/bin:$peers/node_modules/.bin:$PATH
  [[ -f $peers/installed ]] || {
    npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$peers" \
      @modelcontextprotocol/{server-everything@2026.8.31,conformance@0.1.16,server@2.6.0} && touch "$peers/installed"
  }
}

# use_server CONFIG: the one server, `it`, given as the keys of a YAML flow mapping. The user accepts every form.
use_server() {
  mkdir -p "$scratch/dsh-home/plugins"
  cat >"$scratch/dsh-home/plugins/user.lua" <<'LUA'
return { apply = function(ctx)
  ctx.on("question/request", function(request)
    return request.questions[1].id == "action" and { { id = "action", selected = { "Accept" } } } or {}
  end)
end }
LUA
  cat >"$scratch/dsh-home/cordis.patch.yml" <<YAML
- insert:
    - { id: it, name: mcp-client, config: { serverName: it, startupWaitMs: 60000, $1 } }
    - { id: script, name: llm-scripted, config: { file: $scratch/script.yaml } }
YAML
}

# play [TOOL ARGUMENTS EXPECTED]...: the model calls each tool in turn, and the run fails on another result.
play() {
  local expected=""
  echo "replies:" >"$scratch/script.yaml"
  while (($#)); do
    echo "  - { expect: '$expected', calls: [{ name: mcp__it__$1, arguments: $2 }] }"
    expected=$3
    shift 3
  done >>"$scratch/script.yaml"
  echo "  - { expect: '$expected', text: done }" >>"$scratch/script.yaml"
  dsh --profile headless go </dev/null
}
