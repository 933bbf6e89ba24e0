# The rows that every profile shares. A row starts when the services that it injects exist, wherever it
# stands here; its place decides only the order of listeners, and who wins when two register one name.
- insert:
    # The process
    - { id: cli, name: cli }
    - { id: commands, name: commands }
    - { id: hot-reload, name: hot-reload }
    - { id: credentials, name: credentials }
    - { id: settings, name: settings }

    # Sessions
    - { id: session-persistence-jsonl, name: session-persistence-jsonl }
    - { id: sessions, name: sessions }

    # Agents
    - { id: agents, name: agents }
    - { id: agent-presets, name: agent-presets }
    - { id: system-prompt, name: system-prompt }
    - { id: reload-log, name: reload-log }

    # Models

    # The sandbox and approvals

    # Tools
    - { id: tools, name: tools }
    - { id: repeat-guard, name: repeat-guard }

    # The loop
    - { id: agent-loop, name: agent-loop }
