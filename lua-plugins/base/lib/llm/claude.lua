-- What Claude asks of a request, in Anthropic's own format and in Bedrock's alike.

local BUDGETS = { minimal = 1024, low = 2048, medium = 8192, high = 16384, xhigh = 32768, max = 32768 }
--- Models from before adaptive thinking, which take a budget of tokens.
local BUDGETED = { "claude%-3", "%-4%-[015]%f[%D]", "%-4[-@]2025" }

local claude = {
  --- The format requires a limit. This one holds for a model whose own is not known.
  DEFAULT_MAX_TOKENS = 32000,
  FORBIDDEN_IN_ID = "[^%w_-]",
}

---@param target dsh.Target
---@return boolean
local function is_adaptive(target)
  local id, declared = target.model.id, target.compat.forceAdaptiveThinking
  for _, pattern in ipairs(BUDGETED) do
    if id:find(pattern) then
      return declared == true
    end
  end
  return declared or declared == nil and id:find("claude") ~= nil
end

--- The body's `thinking` and `output_config`.
---@param target dsh.Target
---@param config dsh.ModelConfig
---@param max_tokens integer
---@return table
function claude.thinking(target, config, max_tokens)
  local level, name = target:effort(config)
  if level == "off" then
    return { thinking = { type = "disabled" } }
  elseif is_adaptive(target) and (level or target.model.reasoningEfforts) then
    local effort = name == "minimal" and "low" or name
    return {
      thinking = { type = "adaptive", display = "summarized" },
      output_config = effort and { effort = effort },
    }
  end
  local budget = math.min(BUDGETS[level] or 0, max_tokens // 2)
  return { thinking = budget >= BUDGETS.minimal and { type = "enabled", budget_tokens = budget } or nil }
end

--- Why a reply stopped, in the engine's words. A refusal is raised.
---@param reason string
---@return "stop"|"max-tokens"
function claude.stop_reason(reason)
  if reason == "refusal" or reason == "content_filtered" or reason == "guardrail_intervened" then
    require("llm.errors").filtered(reason)
  elseif reason == "model_context_window_exceeded" or reason:find("^malformed") then
    error({ reported = "the reply stopped: " .. reason })
  end
  return reason == "max_tokens" and "max-tokens" or "stop"
end

return claude
