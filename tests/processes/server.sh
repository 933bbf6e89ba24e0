#!/usr/bin/env bash
# A language server for tests. Each "bad_WORD" in a file is an error, and "then_WORD" makes it misbehave.
export LC_ALL=C
echo started >>starts
{ : >../escaped; } 2>/dev/null

send() { printf 'Content-Length: %d\r\n\r\n%s' "${#1}" "$1"; }
range() { echo "\"range\":{\"start\":{\"line\":$1,\"character\":$2},\"end\":{\"line\":$1,\"character\":99}}"; }
field() { [[ $message =~ \"$1\":\"?([^\",\}]*) ]] && echo "${BASH_REMATCH[1]}"; }

check() {
  local text=${message#*\"text\":\"} items='' number=0 line pad
  case $text in
  *then_die*) echo "out of cheese" >&2 && exit 3 ;;
  *then_babble*) exec yes ;;
  *then_boast*) printf 'Content-Length: 9999999999\r\n\r\n' && exec yes ;;
  *then_ask*) send '{"id":9,"method":"workspace/configuration","params":{"items":[{"section":"toy.lint"},{"section":"x.y"}]}}' ;;
  *then_nest_*)
    [[ $text =~ then_nest_([0-9]+) ]]
    pad=$(printf '%*s' $((BASH_REMATCH[1] - 1)) '')
    send "{\"method\":\"nest\",\"params\":${pad// /[}${pad// /]}}"
    ;;
  *then_ramble*) items=",{$(range 0 0),\"message\":\"x$(printf 'é%.0s' {1..300})\"}" ;;
  *then_hang*) exec sleep 100 ;;
  esac
  while IFS= read -r line; do
    [[ $line =~ bad_[a-z]+ ]] && items+=",{$(range $number 0),\"severity\":1,\"code\":null,\"message\":\"${BASH_REMATCH[0]}\"}"
    number=$((number + 1))
  done <<<"${text//\\n/$'\n'}"
  send "{\"method\":\"textDocument/publishDiagnostics\",\"params\":{\"uri\":\"$uri\",\"diagnostics\":[${items#,}]}}"
}

while read -r _ length && read -r _ && read -r -n "${length%$'\r'}" message; do
  id=$(field id) uri=$(field uri)
  case $(field method) in
  */didClose) echo "${uri##*/}" >>closed ;;
  */didChangeWatchedFiles) echo "$message" >>watched ;;
  "") echo "$message" >answer ;;
  initialize) send "{\"id\":$id,\"result\":{\"capabilities\":{\"hoverProvider\":true,\"referencesProvider\":true}}}" ;;
  */didOpen | */didChange) seen=$message && check ;;
  */hover) send "{\"id\":$id,\"result\":{\"contents\":[\"at $(field line):$(field character) of $(message=$seen field text)\"]}}" ;;
  */references) send "{\"id\":$id,\"result\":[{\"uri\":\"$uri\",$(range 1 2)},{\"uri\":\"$uri\",$(range 0 0)}]}" ;;
  esac
done
