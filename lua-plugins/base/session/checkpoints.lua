-- Takes a checkpoint before a turn's first tool that may write, and another when that turn ends. Whatever
-- changes between turns is therefore known to be the user's.

---@class dsh.Context
---@field checkpoints dsh.Checkpoints

local app = require("dsh.app")
local fs = require("dsh.fs")
local task = require("dsh.task")

local MB = 1024 * 1024

---@param agent dsh.Agent
---@return { turn?: dsh.Turn, taking?: dsh.Task, open?: boolean, warned?: string }
local function state_of(agent)
  return agent.ctx.keep("checkpoints", function()
    return {}
  end)
end

---@param ctx dsh.Context
---@param config table
---@param root string
---@return dsh.Checkpoints
local function service(ctx, config, root)
  ---@class dsh.Checkpoints
  local checkpoints = {}

  ---The folder that holds the checkpoints of an agent's workspace.
  ---@param agent dsh.Agent
  ---@return string
  function checkpoints.store(agent)
    local workspace = assert(ctx.sandbox.of(agent):resolve("."))
    return fs.join(root, require("dsh.hash").sha256(workspace):sub(1, 16))
  end

  ---Records the workspace as it is now.
  ---@param agent dsh.Agent
  ---@return string? id
  ---@return dsh.Failure? err
  function checkpoints.take(agent)
    local limits =
      { max_files = config.maxFiles, max_bytes = config.maxMB * MB, max_file_bytes = config.maxFileMB * MB }
    local finished, id, err = task.timeout(config.timeoutMs, function()
      return require("dsh.checkpoint").take(ctx.sandbox.of(agent), checkpoints.store(agent), limits)
    end)
    if not finished then
      return nil, task.failure("TIMEOUT", ("a checkpoint took over %d ms"):format(config.timeoutMs))
    end
    return id, err
  end

  ---Takes a checkpoint and logs it as one end of a span of changes that a rewind can take back.
  ---@param agent dsh.Agent
  ---@param side "before"|"after"
  ---@param cause { turn?: integer, rewind?: boolean }
  ---@return string? id
  ---@return dsh.Failure? err
  function checkpoints.mark(agent, side, cause)
    local id, err = checkpoints.take(agent)
    local data = { turn = cause.turn, rewind = cause.rewind, id = id, problem = err and err.message }
    data.store = fs.basename(checkpoints.store(agent))
    assert(agent.session:append("checkpoint/" .. side, data))
    return id, err
  end

  return checkpoints
end

---@param ctx dsh.Context
---@param agent dsh.Agent
---@param err dsh.Failure?
local function warn_once(ctx, agent, err)
  local state = state_of(agent)
  if err and state.warned ~= err.code then
    state.warned = err.code
    local advice = err.code == "CHECKPOINT_TOO_LARGE"
      and ". Ignore more in .gitignore, or raise this row's limits"
    ctx.log(("/rewind does not cover files here: %s%s"):format(err.message, advice or ""))
  end
end

---@type dsh.Plugin
return {
  name = "checkpoints",
  inject = { "sandbox" },
  config = {
    maxFiles = {
      type = "integer",
      default = 100000,
      minimum = 1,
      description = "A larger tree is not covered.",
    },
    maxMB = { type = "integer", default = 1024, minimum = 1, description = "A larger tree is not covered." },
    maxFileMB = { type = "integer", default = 32, minimum = 1, description = "A larger file is not covered." },
    timeoutMs = { type = "integer", default = 60000, minimum = 1, description = "For one checkpoint." },
    keepDays = { type = "number", default = 30, minimum = 0, description = "Older checkpoints are pruned." },
    keepMB = { type = "integer", default = 2048, minimum = 1, description = "Disk space for each workspace." },
  },
  apply = function(ctx, config)
    local root = fs.join(app.home, "checkpoints")
    local checkpoints = service(ctx, config, root)
    ctx.provide("checkpoints", checkpoints)

    -- Late in the waterfall, so that a call that another plugin answers in the tool's place costs nothing.
    ctx.on("tools/execute", function(call, next)
      -- A subagent's changes belong to the turn of the agent that the user talks to.
      local agent = call.agent:root()
      local turn = agent.turn
      if call.tool.read_only or not turn or ctx.get("replay") then
        return next()
      end
      local state = state_of(agent)
      if state.turn ~= turn then
        -- In a task of its own, since several calls may wait for it and any of them may be cancelled.
        state.turn, state.taking =
          turn, task.spawn(function()
            local id, err = checkpoints.mark(agent, "before", { turn = turn.number })
            state.open = id ~= nil
            warn_once(ctx, agent, err)
          end)
      end
      if not state.taking.done:wait_for(1000) then
        call:progress("Taking a checkpoint of the workspace for /rewind. Later ones are quick.\n")
        state.taking.done:wait()
      end
      return next()
    end, { order = 100 })

    ctx.on("session/flush", function(session)
      local agent = ctx.get("agent")
      local state = agent and agent.session == session and state_of(agent)
      if not (state and state.taking) then
        return
      end
      state.taking:cancel()
      state.taking.done:wait()
      if state.open then
        state.open = false
        warn_once(ctx, agent, select(2, checkpoints.mark(agent, "after", { turn = state.turn.number })))
        local retention = { days = config.keepDays, max_bytes = config.keepMB * MB }
        local pruned, err = require("dsh.checkpoint").prune(root, retention)
        if not pruned then
          ctx.report(err, "pruning")
        end
      end
    end)
  end,
}
