---@meta dsh.mcp

---Connections to Model Context Protocol servers, in any revision. Requests and results are as on the wire. To
---offer a server's tools to a model, use the service `mcp`.
---
---```lua
---local connection = assert(mcp.connect({ url = "https://example.com/mcp" }))
---local tools = assert(connection:request("tools/list")).tools
---```
---@class dsh.mcp
local mcp = {}

---@class dsh.McpTarget
---@field process? dsh.Process A stdio server, whose `stdin` and `stdout` are pipes. It stays the caller's to stop.
---@field url? string Otherwise, a streamable HTTP server.
---@field headers? table<string, string>
---@field token? string A bearer token.
---@field handshake? boolean Starts with `initialize`, without first asking for the stateless revision.
---@field capabilities? table The client's.

---Connects; bound the wait with `task.timeout`. Here and in `request`, a failure's code is `CLOSED`,
---`SERVER_ERROR`, `PROTOCOL`, `HTTP`, `TOO_LARGE`, one of `dsh.http`'s, or `UNAUTHORIZED` or `FORBIDDEN` with
---the server's `challenge`.
---@param target dsh.McpTarget
---@return dsh.McpConnection? connection
---@return dsh.Failure? err
function mcp.connect(target) end

---It closes with the row that opened it, unless it is kept.
---@class dsh.McpConnection
local Connection = {}

---@return { protocolVersion: string, capabilities: table, serverInfo?: table, instructions?: string }
function Connection:info() end

---Sends a request. If the wait is cancelled or fails with `TIMEOUT`, the server is told to stop.
---@param method string
---@param params? table
---@param timeout_ms? number Default 60000. It does not run while the server waits for an answer of ours.
---@param on_progress? fun(update: { progress: number, total?: number, message?: string }) It may not wait.
---@return table? result
---@return dsh.Failure? err
function Connection:request(method, params, timeout_ms, on_progress) end

---@class dsh.McpEvent
---@field type "changed"|"request" The tools or prompts may differ now; or the server asks for something.
---@field request? { method: string, params?: table }
---@field answer? fun(result: table?) Nil says that the method is not supported.

---Waits for what the server sends unasked.
---@return dsh.McpEvent? event
---@return dsh.Failure? err Why the connection has ended.
function Connection:next() end

---@return string[] lines The last ten on a stdio server's output that were not messages.
function Connection:stray_lines() end

---@param token? string The bearer token for the requests to come.
function Connection:set_token(token) end

---Closes, and waits for the session to end.
---@param ms number
function Connection:finish(ms) end

function Connection:close() end

return mcp
