name: tour
version: 0.1.0
description: A scripted model mends a failing test, with the real tools, sandbox and log
