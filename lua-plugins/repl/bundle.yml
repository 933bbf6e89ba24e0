name: repl
version: 0.1.0
description: The interactive terminal
