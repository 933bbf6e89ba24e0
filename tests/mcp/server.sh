#!/bin/sh
# A stdio MCP server of the older revisions. It works in the folder $1, where it records each start in
# `starts` and each message in `heard`. It runs `prelude` first, and answers tools/list from `page-N`.
cd "$1" || exit
echo $$ >>starts
# shellcheck source=/dev/null
if [ -f prelude ]; then . ./prelude; fi

reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
text() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
notify() { printf '{"jsonrpc":"2.0","method":"notifications/%s"}\n' "$1"; }

while read -r line; do
  printf '%s\n' "$line" >>heard
  id=${line#*\"id\":}
  id=${id%%[,\}]*}
  case $line in
    *'"method":"initialize"'*)
      reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"prompts":{},"resources":{}},"serverInfo":{"name":"fixture","version":"1"},"instructions":"Use with care."}'
      ;;
    *'"method":"notifications/'*) ;;
    *'"tools/list"'*'"cursor":""'*) reply "$(cat page-2)" ;;
    *'"tools/list"'*) reply "$(cat page-1)" ;;
    *'"prompts/list"'*) reply '{"prompts":[{"name":"greet","arguments":[{"name":"who","required":true},{"name":"how"}]}]}' ;;
    *'"prompts/get"'*) reply '{"messages":[{"role":"user","content":{"type":"text","text":"Say hello."}}]}' ;;
    *'"resources/list"'*) reply '{"resources":[{"uri":"note://1","name":"Note"}]}' ;;
    *'"resources/read"'*) reply '{"contents":[{"uri":"note://1","text":"Buy milk."}]}' ;;
    *'"name":"die"'*) echo "out of luck" >&2 && exit 3 ;;
    *'"name":"hang"'*) ;;
    *'"name":"flood"'*) yes | tr -d '\n' ;;
    *'"name":"grow"'*) cp grown page-1 && notify tools/list_changed && text grown ;;
    *'"name":"env"'*) text "${DEEPSEEK_API_KEY-scrubbed} ${GIVEN_TOKEN-absent}" ;;
    *'"name":"file"'*) reply "$(cat result)" ;;
    *'"tools/call"'*) text "pid $$" ;;
    *) printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"unknown"}}\n' "$id" ;;
  esac
done
