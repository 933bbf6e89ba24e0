# The Minimal preset for every session: a one-line prompt, a shell that keeps its state, and an editor.
# Copy this file to add rows of your own.
- id: agent-presets
  config: { default: minimal }
