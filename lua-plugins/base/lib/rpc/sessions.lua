-- What front ends that name sessions by id have in common.
local fs = require("dsh.fs")
local task = require("dsh.task")

local sessions = {}

---Raises the failure that a client sees as "invalid params".
---@param format string
---@param ... any
---@return any never
function sessions.refuse(format, ...)
  error(task.failure("INVALID_PARAMS", format:format(...)), 0)
end

---An existing folder, with links resolved. Raises if it is not one.
---@param path string
---@param base? string Lets `path` be relative.
---@return string
function sessions.folder(path, base)
  if not (base or path:find("^/")) then
    sessions.refuse("%q is not an absolute path", path)
  end
  local resolved = fs.realpath(fs.absolute(path, base))
  if not resolved or (fs.stat(resolved) or {}).type ~= "directory" then
    sessions.refuse("%q is not a folder", path)
  end
  return resolved --[[@as string]]
end

---The agent that has a session open in this process.
---@param ctx dsh.Context
---@param id string
---@return dsh.Agent?
function sessions.live(ctx, id)
  for _, agent in ipairs(ctx.agents.list()) do
    if agent.id == id then
      return agent
    end
  end
end

---Like `live`, and raises if there is none.
---@param ctx dsh.Context
---@param id string
---@return dsh.Agent
function sessions.opened(ctx, id)
  return sessions.live(ctx, id)
    or error(task.failure("SESSION_NOT_FOUND", ("the session %q is not open"):format(id:sub(1, 200))), 0)
end

---Stores an image that came as base64. Raises if the image or the model will not do.
---@param agent dsh.Agent
---@param data any
---@return dsh.Block
function sessions.image(agent, data)
  local bytes = type(data) == "string" and require("dsh.image").from_base64(data)
  local attachments = assert(agent.ctx.get("attachments"), "the row attachments is off")
  local block, err = attachments.image(agent, bytes or sessions.refuse("an image's data must be base64"))
  return block or sessions.refuse("%s", err)
end

return sessions
