# shellcheck shell=bash
# Sourced after scratch.sh: has a scripted model call tools, and checks what each gives.
: "${scratch:?source scratch.sh first}"

echo "- insert: [{ name: llm-scripted, config: { file: $scratch/script.yaml } }]" >"$scratch/dsh-home/cordis.patch.yml"
replies=() expected=go

# step TOOL ARGUMENTS EXPECTED: the arguments and the text that the result must hold are both YAML.
step() {
  replies+=("- { expect: $expected, calls: [{ name: $1, arguments: $2 }] }")
  expected=$3
}

# Plays the steps so far in a new session, and leaves each result, as JSON, in the array `results`.
play() {
  printf '%s\n' replies: "${replies[@]}" "- { expect: $expected, text: Done. }" >"$scratch/script.yaml"
  replies=() expected=go
  rm -rf "$scratch/dsh-home/sessions"
  local output
  output=$(dsh --profile headless go 2>&1) || true
  # shellcheck disable=SC2034 # For the test that sources this.
  mapfile -t results < <(cat "$scratch"/dsh-home/sessions/*/*/session.jsonl | grep '"type":"tool/result"')
  [[ -z ${SHOW_RESULTS-} ]] || printf '%s\n' "${results[@]}"
  [[ $output == Done. ]] || fail "$output"
}
