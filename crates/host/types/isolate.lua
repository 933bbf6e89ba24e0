---@meta dsh.isolate

---Runs TypeScript in a fresh QuickJS, on a thread of its own. A program has the language's own library,
---`console` and `tools`, and no other way out. Its types are dropped, not checked.
---@class dsh.isolate
local isolate = {}

---@class dsh.IsolateLimits
---@field compute_ms integer Time spent running. Waiting for an answer is free.
---@field memory_bytes integer For the heap and, apart from that, for the arguments of all calls together.
---@field output_bytes integer What is printed, returned or thrown.
---@field calls integer

---@class dsh.IsolateEvent
---@field kind "call"|"print"|"return"|"fail" After `return` or `fail` there are no more.
---@field id integer Of a call, from 1.
---@field name string The property of `tools` that was called.
---@field arguments string Its argument, as JSON.
---@field text? string What was printed, returned or thrown.
---@field code string Of a failure: `CODE_` and `SYNTAX`, `ERROR`, `TIMEOUT`, `MEMORY`, `OUTPUT` or `CALLS`.
---@field line? integer Where in `source` it failed.

---Starts a program. Keep it in a `<close>` variable, which stops it. `source` is the body of an async function,
---of 256 KB at most.
---@param program { source: string, tools: string[], limits: dsh.IsolateLimits }
---@return dsh.Isolate? started
---@return dsh.Failure? err
function isolate.start(program) end

---@class dsh.Isolate
local Isolate = {}

---Waits for what the program does next.
---@return dsh.IsolateEvent
function Isolate:next() end

---Fulfils a call's promise.
---@param id integer
---@param value any Anything that JSON can hold.
function Isolate:resolve(id, value) end

---Makes a call throw an `Error` with this `code` and `message`.
---@param id integer
---@param code string
---@param message string
function Isolate:reject(id, code, message) end

return isolate
