name: acp-app
version: 0.1.0
description: An agent for editors that speak the Agent Client Protocol
