---@meta dsh.stdio

---Standard input and output as a private channel of lines, for a protocol. To speak JSON-RPC, use the service `rpc`.
---@class dsh.stdio
local stdio = {}

---@class dsh.StdioChannel
local Channel = {}

---Sends what anybody writes to standard output to standard error, until the handle is closed.
---@return { close: fun(self) }
function stdio.divert() end

---Takes both streams for good. From here on, the rest of the process and its children read nothing from
---standard input, and their standard output goes to standard error.
---@param max_line_bytes integer
---@return dsh.StdioChannel
function stdio.open(max_line_bytes) end

---Waits for the next line.
---@return string? line Nil at the end of the input.
---@return dsh.Failure? err `TOO_LARGE`: `line` is only the start, and the rest is skipped.
function Channel:read() end

---Queues a line, and adds its newline.
---@param line string
---@return boolean queued False once the reader has gone, or is 256 MB behind.
function Channel:write(line) end

---Waits up to two seconds for what is queued to be written.
function Channel:close() end

return stdio
