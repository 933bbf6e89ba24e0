# Every tool of the profile stays on. This adds the habits of a careful engineer.
- insert:
    - { id: working-habits, name: working-habits }
