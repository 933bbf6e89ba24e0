# Standard, and the means to extend the running harness.
- insert:
    - { id: working-habits, name: working-habits }
    - { id: creator-tools, name: ./creator-tools.lua }
    - { id: creator-inspect, name: ./creator-inspect.lua }
    - id: creator-persona
      name: prompt-section
      config:
        order: 20
        text: |-
          You can also extend the harness that runs you. Load the skill dsh-plugins before you write a plugin.
          Mount a plugin, try it, and save it only once it works. Before you save, tell the user where it belongs:
          in the profile (saved as a plugin) if every session should have it, as with a tool, guard or command;
          in a preset if it is a way of working that they would pick for some sessions, as with a persona or a
          narrower toolbox.
