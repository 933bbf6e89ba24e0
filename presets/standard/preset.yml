name: Standard
description: The full toolbox, for everyday work in a repository.
order: 1
