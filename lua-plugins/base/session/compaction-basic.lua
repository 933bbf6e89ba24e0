-- Decides when to make room in the model's window: near its limit, past it, and on request.
-- `lib/compaction` decides how.

---@class dsh.Context
---@field compaction dsh.Compaction

---@class dsh.CompactOptions
---@field reason? "manual"|"threshold"|"overflow"
---@field focus? string What the summary should take most care over.
---@field assembly? dsh.Assembly

---@class dsh.Compacted
---@field before integer Tokens.
---@field after integer

local log = require("dsh.log")
local task = require("dsh.task")

---After this many in a row that fail or leave the window too full, compaction stops trying by itself.
local MAX_TRIES = 3

---@class compaction.State
---@field tries integer
---@field running? dsh.Signal
---@field requested? dsh.CompactOptions Asked for during a turn, to be done before its next step.

---@param agent dsh.Agent
---@return compaction.State
local function state_of(agent)
  return agent.ctx.keep("compaction", function()
    return { tries = 0 }
  end)
end

---@param done dsh.Compacted
---@return string
local function outcome(done)
  local count = require("session.format").count
  return ("Compacted the conversation from %s to %s tokens."):format(count(done.before), count(done.after))
end

---@param ctx dsh.Context
---@param config table
local function apply(ctx, config)
  ---@class dsh.Compaction
  local compaction = {}

  ---Prunes or summarises the older part of a conversation. On failure the history is as it was.
  ---@param agent dsh.Agent It must be idle or between steps.
  ---@param options? dsh.CompactOptions
  ---@return dsh.Compacted? done
  ---@return dsh.Failure? err
  function compaction.compact(agent, options)
    local state = state_of(agent)
    if state.running then
      return nil, task.failure("COMPACTION_FAILED", "a compaction is already running")
    end
    state.running = task.signal()
    local _ <close> = setmetatable({ state.running }, {
      __close = function(held)
        state.running = nil
        held[1]:fire()
      end,
    })
    -- In the agent's scope, so that its preset and its own listeners have their say in the request.
    local ok, done, err = agent.ctx.call(require("compaction.compact"), agent, config, options or {})
    if not ok then
      error(done, 0)
    end
    return done, err
  end
  ctx.provide("compaction", compaction)

  ---@param agent dsh.Agent
  ---@param options dsh.CompactOptions
  ---@return dsh.Compacted?
  local function compact_and_say(agent, options)
    local done, err = compaction.compact(agent, options)
    if not done then
      ctx.warn("Could not compact: " .. assert(err).message)
    elseif not (agent.parent or ctx.get("replay")) then
      ctx.log(outcome(done))
    end
    return done
  end

  ---@param proposal dsh.PreStep
  ---@return boolean
  local function is_too_full(proposal)
    local window = ctx.meter.window(proposal.agent)
    for _, message in ipairs(proposal.messages) do
      window.used = window.used + log.estimate(message.content)
    end
    return window.size ~= nil and window.used > window.size * config.thresholdRatio
  end

  ---@param proposal dsh.PreStep
  local function make_room(proposal)
    local agent = proposal.agent
    local state = state_of(agent)
    while state.running do
      state.running:wait()
    end
    local requested = state.requested
    if requested then
      state.requested = nil
      compact_and_say(agent, { focus = requested.focus, assembly = proposal.assembly })
    elseif not (config.auto and is_too_full(proposal)) then
      state.tries = 0
    elseif state.tries < MAX_TRIES then
      compact_and_say(agent, { reason = "threshold", assembly = proposal.assembly })
      state.tries = is_too_full(proposal) and state.tries + 1 or 0
      if state.tries == MAX_TRIES then
        ctx.warn(
          ("%d tries left the window too full, so there will be no more. "):format(MAX_TRIES)
            .. "/context shows what fills it; use /compact, fewer tools or a larger model."
        )
      end
    end
  end

  ctx.on("agent/pre-step", function(proposal, next)
    local decision = next()
    if decision and decision.kind == "enter" and proposal.agent.session.tokens > 0 then
      proposal.messages = decision.messages or proposal.messages
      make_room(proposal)
    end
    return decision
  end, { order = -50 })

  local overflows = setmetatable({}, { __mode = "k" }) ---@type table<dsh.Step, integer>
  ctx.on("agent/request-error", function(failed, next)
    local step = failed.step
    if not (config.auto and step.turn and require("compaction.overflowed")(failed.error)) then
      return next()
    end
    overflows[step] = (overflows[step] or 0) + 1
    local options = { reason = "overflow", assembly = step.assembly }
    return overflows[step] <= MAX_TRIES and compact_and_say(failed.agent, options) and { kind = "retry" }
      or next()
  end)

  ctx.commands.register({
    name = "compact",
    usage = "[FOCUS]",
    description = "Summarise the conversation so far, to make room",
    run = function(input, agent)
      local options = { focus = input ~= "" and input or nil }
      if agent.status ~= "idle" then
        state_of(agent).requested = options
        return "The conversation will be compacted before the next step."
      end
      local done, err = compaction.compact(agent, options)
      return done and outcome(done), err
    end,
  })
end

---@type dsh.Plugin
return {
  name = "compaction-basic",
  inject = { "meter", "commands" },
  config = {
    auto = { type = "boolean", default = true, description = "Whether to compact without being asked." },
    thresholdRatio = {
      type = "number",
      default = 0.8,
      minimum = 0.01,
      maximum = 1,
      description = "How full the window may get.",
    },
    retainRatio = {
      type = "number",
      default = 0.16,
      minimum = 0,
      maximum = 0.9,
      description = "The share of the window that recent messages keep, word for word.",
    },
    retainTokens = { type = "integer", minimum = 0, description = "In place of retainRatio." },
    maxTokens = { type = "integer", default = 8192, minimum = 64, description = "The longest summary." },
  },
  apply = apply,
}
