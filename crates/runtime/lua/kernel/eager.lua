-- Runs a function without a trip through the scheduler, unless it waits. Most listeners never do.
local ambient = require("kernel.ambient")
local native = require("kernel.native")
local task = require("dsh.task")

local IDLE = {}
---@type thread[]
local spare = {}

---@param body function
---@param ... any
---@return nil
local function serve(body, ...)
  body(...)
  return serve(coroutine.yield(IDLE))
end

---Calls `body` at once. If it waits, the rest of it becomes a task, which is returned. `body` must
---catch its own errors.
---@param body function
---@param ... any
---@return dsh.Task?
local function eager(body, ...)
  local co = table.remove(spare) or ambient.create(serve)
  -- The caller's cancellation is not this function's.
  native.shield(1)
  local ok, state = ambient.step(co, body, ...)
  native.shield(-1)
  if state == IDLE then
    spare[#spare + 1] = co
    return nil
  elseif not ok then
    error(state, 0)
  end
  return task.spawn(function()
    local _ <close> = setmetatable({}, {
      __close = function()
        coroutine.close(co)
      end,
    })
    ambient.resume(co)
  end)
end

return eager
