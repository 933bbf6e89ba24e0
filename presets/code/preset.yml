name: Code
description: Standard's tools, called from TypeScript, many in one request.
order: 2
