-- The one layer that retries a model request, and then turns to the fallback models.

local tables = require("dsh.tables")
local task = require("dsh.task")

---@class dsh.RetryPolicy
---@field mode? "normal"|"always"
---@field maxRetries? integer
---@field retryableCodes? string[]
---@field maxRetryAfterMs? number
---@field backoff? { initialDelayMs?: number, maxDelayMs?: number, jitterRatio?: number }

local TRANSIENT = { "EMPTY_RESPONSE", "RATE_LIMIT", "SERVER", "TIMEOUT", "TRANSPORT" }

-- stylua: ignore
local DEFAULTS = {
  maxRetries = 5, retryableCodes = TRANSIENT, maxRetryAfterMs = 60000,
  initialDelayMs = 500, maxDelayMs = 10000, jitterRatio = 0.1,
}

--- How long to wait before retry number `retry`, or nothing to give up.
---@param policy table A whole `dsh.RetryPolicy`, with its backoff's keys beside the others.
---@param err table Its `retry` is the service's own word on whether to.
---@param retry integer
---@return integer?
local function delay_before(policy, err, retry)
  local always = policy.mode == "always"
  if err.retry == false or not (err.retry or tables.contains(policy.retryableCodes, err.code)) then
    return nil
  elseif not always and retry > policy.maxRetries then
    return nil
  elseif err.retryAfterMs then
    -- A server that keeps saying "now" must not be asked in a tight loop.
    local delay = math.max(err.retryAfterMs, policy.initialDelayMs)
    return (always or delay <= policy.maxRetryAfterMs) and math.ceil(delay) or nil
  end
  local doubled = policy.initialDelayMs * 2 ^ math.min(retry - 1, 30)
  local jitter = 1 + policy.jitterRatio * (2 * math.random() - 1)
  return math.ceil(math.min(doubled * jitter, policy.maxDelayMs))
end

---@type dsh.Plugin
return {
  name = "llm-retry",
  inject = { "llm" },
  config = {
    retryPolicy = require("llm.settings").provider.retryPolicy,
    fallbacks = {
      type = "array",
      items = { type = "string" },
      description = "Models, as PROVIDER/ID, that in turn finish a turn whose model is down or out of quota",
    },
  },
  apply = function(ctx, config)
    local retries = setmetatable({}, { __mode = "k" }) ---@type table<dsh.Step, integer>
    local fallen = setmetatable({}, { __mode = "k" }) ---@type table<dsh.Agent, { position: integer, to: table }>

    ---@param failed table
    ---@return boolean
    local function retry(failed)
      local step, err, asked = failed.step, failed.error, failed.request.config
      local shared, own = config.retryPolicy or {}, (ctx.llm.provider(asked.provider) or {}).retryPolicy or {}
      local policy = tables.merge({}, DEFAULTS, shared, shared.backoff, own, own.backoff)
      local count = (retries[step] or 0) + 1
      local delay = delay_before(policy, err, count)
      if not delay then
        return false
      end
      retries[step] = count
      failed.agent.session:append("llm/retry", {
        provider = asked.provider,
        model = asked.model,
        attempt = count,
        maxRetries = policy.mode ~= "always" and policy.maxRetries or nil,
        delayMs = delay,
        error = { code = err.code, message = err.message, status = err.status },
      })
      task.sleep(delay)
      failed.agent.session:append("llm/retry-started", { attempt = count })
      return true
    end

    ---@param failed table
    ---@return boolean
    local function fall_back(failed)
      local agent, err, asked = failed.agent, failed.error, failed.request.config
      if err.code ~= "QUOTA" and not tables.contains(TRANSIENT, err.code) then
        return false
      end
      local fallbacks, from = config.fallbacks or {}, asked.provider .. "/" .. asked.model
      for position = fallen[agent] and fallen[agent].position + 1 or 1, #fallbacks do
        local to, unusable = ctx.llm.parse(fallbacks[position])
        unusable = unusable or select(2, ctx.llm.check(to))
        if unusable then
          ctx.warn("skipped a fallback: " .. unusable.message)
        elseif to and to.provider .. "/" .. to.model ~= from then
          fallen[agent], retries[failed.step] = { position = position, to = to }, nil
          local failure = { code = err.code, message = err.message }
          agent.session:append(
            "llm/fallback",
            { from = from, to = to.provider .. "/" .. to.model, error = failure }
          )
          return true
        end
      end
      return false
    end

    ctx.on("agent/request-error", function(failed, next)
      return (retry(failed) or fall_back(failed)) and { kind = "retry" } or next()
    end)

    if config.fallbacks then
      ctx.on("llm/choose", function(query, next)
        local state = fallen[query.agent]
        return state and { provider = state.to.provider, model = state.to.model } or next()
      end)
      ctx.on("session/event", function(session, event)
        for agent in pairs(event.type == "turn/end" and fallen or {}) do
          if agent.session.id == session.id then
            fallen[agent] = nil
          end
        end
      end)
    end
  end,
}
