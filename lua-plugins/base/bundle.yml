name: base
version: 0.1.0
description: The agent loop, the models and the tools that every front end shares
