# Settings as people and `dsh login` write them.
agent-default-model:
  provider: gateway
  model: qwen-coder
  reasoningEffort: low
agent-loop:
  maxParallelToolCalls: 4
llm-pi-ai:
  providers:
    gateway:
      api: openai-completions
      baseURL: !env GATEWAY_URL
      apiKeyEnv: GATEWAY_KEY
      models:
        - id: qwen-coder
          contextWindow: 131072
          input: [text, image]
    anthropic:
      modelOverrides:
        claude-opus-5-6: { contextWindow: 200000 }
llm-retry:
  fallbacks: [anthropic/claude-sonnet-5-6]
  retryPolicy:
    maxRetries: 3
    backoff: { initialDelayMs: 500, maxDelayMs: 10000, jitterRatio: 0.1 }
permission:
  defaultPreset: unattended
  presets:
    unattended: { sandbox: workspace-write, approval: never }
sandbox-policy:
  writableRoots: [~/.cache/ccache]
  unreadable: [.env, "*.pem"]
  passEnv: [NPM_TOKEN]
shell:
  timeoutMs: 120000 # two minutes
agent-instructions: { maxBytes: 32768 }
skill-filesystem: { customSkillDirs: [~/skills] }
tool-search: { always: [subagent_fork] }
checkpoints: { maxFiles: 50000, keepDays: 7 }
repl:
  editing: vi
  theme: { accent: "35", comment: "3;32" }
repl-keys:
  bind: { ctrl-e: editor, ctrl-d: none }
web-server: { port: 3081, open: false, trustedHosts: [dev.example.com] }
