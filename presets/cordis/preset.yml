name: Creator
description: Standard, with tools to inspect and change the harness itself.
order: 4
