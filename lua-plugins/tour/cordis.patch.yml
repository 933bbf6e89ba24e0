- insert:
    - { id: tour, name: tour }

# The project and the model go at exit, so there is nothing to continue.
- { id: repl-welcome, config: { resumeHint: false } }
