name: web-app
version: 0.1.0
description: The same live sessions, in a browser
