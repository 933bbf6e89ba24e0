---@meta dsh.regex

---Regular expressions in the syntax of Rust's `regex` crate. Unlike Lua's patterns, they cannot backtrack.
---@class dsh.regex
local regex = {}

---@param pattern string
---@return (fun(text: string): boolean)? matches Whether the pattern occurs anywhere in a text.
---@return dsh.Failure? err
function regex.compile(pattern) end

return regex
