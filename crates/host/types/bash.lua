---@meta dsh.bash

---Reads bash, without running it.
---@class dsh.bash
local bash = {}

---Every simple command of a script, as its unquoted words, variable assignments first.
---
---Gives nil unless the text alone says what runs: so for an expansion, a glob, a loop, a function, a
---redirection to anything but `/dev/null` or another stream, a syntax error, and a script of over 8 KB.
---@param script string
---@return string[][]? commands
function bash.commands(script) end

return bash
