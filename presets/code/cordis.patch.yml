# Every tool of the profile stays on, and is reached through `run_code` alone.
- { id: code-mode, config: { mode: code } }
- insert:
    - { id: working-habits, name: working-habits }
