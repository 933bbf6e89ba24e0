-- Who is running, and for whom: the owner and the scope of each coroutine.
--
-- Passing these along by hand would put an extra argument on every function a plugin writes.
local native = require("kernel.native")

local running, create, resume, yield = coroutine.running, coroutine.create, coroutine.resume, coroutine.yield
local switch_to, PENDING = native.switch_to, native.pending

---Whatever handles and log lines are charged to: a row, one of its versions, or a kept resource.
---@class kernel.Owner
---@field id string
---@field handles? table<dsh.Closeable, true>
---@field running? table<dsh.Closeable, true> The handles that the collector must leave alone.
---@field row? kernel.Row

local ambient = {
  ---@type table<thread, kernel.Owner?>
  owners = setmetatable({}, { __mode = "k" }),
  ---@type table<thread, kernel.Scope?>
  scopes = setmetatable({}, { __mode = "k" }),
  create = create,
  ---Told of errors in tasks that nobody joins.
  ---@type fun(owner: kernel.Owner?, err: any)
  on_unhandled = nil,
}
local owners, scopes = ambient.owners, ambient.scopes

---@param ... any
---@return any ...
local function switch_back(...)
  switch_to()
  return ...
end

---Resumes a coroutine once, in sight of the watchdog.
---@param co thread
---@param ... any
---@return boolean ok
---@return any ...
function ambient.step(co, ...)
  switch_to(co)
  return switch_back(resume(co, ...))
end
local step = ambient.step

---@param co thread
---@param ok boolean
---@param ... any
---@return boolean ok
---@return any ...
local function relay(co, ok, ...)
  if ok and ... == PENDING then
    yield(PENDING)
    return relay(co, step(co))
  end
  return ok, ...
end

---Resumes a coroutine until it yields a value of its own. A wait is a yield too, meant for the
---scheduler; passing it on is what lets a plugin's generator wait.
---@param co thread
---@param ... any
---@return boolean ok
---@return any ...
function ambient.resume(co, ...)
  if type(co) ~= "thread" then
    error("bad argument #1 to 'resume' (coroutine expected)", 2)
  end
  if owners[co] == nil then
    local parent = running()
    owners[co], scopes[co] = owners[parent], scopes[parent]
  end
  return relay(co, step(co, ...))
end

---@param co thread
---@param ok boolean
---@param ... any
---@return any ...
local function unwrap(co, ok, ...)
  if not ok then
    coroutine.close(co)
    error(..., 0)
  end
  return ...
end

-- luacheck: push ignore 122
---@diagnostic disable: duplicate-set-field
coroutine.resume = ambient.resume
---@param body function
---@return function
function coroutine.wrap(body)
  local co = create(body)
  return function(...)
    return unwrap(co, ambient.resume(co, ...))
  end
end
-- luacheck: pop

return ambient
