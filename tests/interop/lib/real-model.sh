# shellcheck shell=bash disable=SC2154 # $scratch comes from scratch.sh.
# Sourced after scratch.sh: a real model, `tiny`, behind a pinned llama.cpp on loopback.

# Starts the server and sets $model_url.
serve_real_model() {
  local launcher=${REAL_MODEL_SERVE:-$PWD/../shared/real-model/serve} port llama=9222
  [[ -f $launcher ]] || fail "no $launcher; set REAL_MODEL_SERVE to a script that serves \`tiny\` on the port given"

  # The launcher installs the newest of whatever its cache lacks, so the pinned versions go in first.
  # The weights cannot be pinned from here: the launcher takes the model's main branch.
  export REAL_MODEL_CACHE=$DSH_CACHE/real-model-$llama PIP_CONSTRAINT=$scratch/constraints.txt
  printf '%s\n' gguf==0.19.0 safetensors==0.8.0 huggingface_hub==2.9.0 numpy==2.4.6 >"$PIP_CONSTRAINT"
  [[ -x $REAL_MODEL_CACHE/llama/bin/llama-server ]] ||
    micromamba create --yes --quiet --prefix "$REAL_MODEL_CACHE/llama" --channel conda-forge "llama.cpp=$llama=cpu*"

  port=$(free_port)
  model_url=http://127.0.0.1:$port/v1
  serve "http://127.0.0.1:$port/health" bash "$launcher" "$port"
}

# use_real_model API: makes `tiny` the default model, spoken to in that wire format.
use_real_model() {
  cat >"$scratch/dsh-home/settings.yaml" <<YAML
agent-default-model: { provider: local, model: tiny }
llm-pi-ai:
  providers:
    local:
      api: $1
      baseURL: $model_url
      models: [{ id: tiny, contextWindow: 8192 }]
YAML
}
