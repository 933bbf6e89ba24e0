name: Minimal
description: A one-line prompt, a persistent shell and an editor, and nothing else.
order: 3
