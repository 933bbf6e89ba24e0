name: sdk-app
version: 0.1.0
description: Lets a program drive sessions over JSON-RPC
