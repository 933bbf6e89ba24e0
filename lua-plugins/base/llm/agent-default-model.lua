-- Decides which model an agent talks to. In order: the agent's own options, its parent's model,
-- `--model`, what its session last chose, and this row's config.

--- Lays a partial choice over a whole one. An effort belongs to the provider that it was set for.
---@param base dsh.ModelConfig
---@param over table
---@return dsh.ModelConfig
local function overlay(base, over)
  local provider = over.provider or base.provider
  return {
    provider = provider,
    model = over.model or base.model,
    reasoningEffort = over.reasoningEffort or provider == base.provider and base.reasoningEffort or nil,
    maxTokens = over.maxTokens,
  }
end

---@param a table
---@param b table
---@return boolean
local function same(a, b)
  return a.provider == b.provider and a.model == b.model and a.reasoningEffort == b.reasoningEffort
end

---@type dsh.Plugin
return {
  name = "agent-default-model",
  inject = { "llm", "cli" },
  config = {
    provider = { type = "string", default = "deepseek-official" },
    model = { type = "string", description = "The provider's first model unless given" },
    reasoningEffort = require("llm.settings").provider.reasoning,
  },
  apply = function(ctx, config)
    ctx.cli.flag({ name = "model", value = "PROVIDER/ID", description = "The model to use; see `dsh models`" })
    ctx.cli.flag({
      name = "effort",
      value = "LEVEL",
      description = "How hard it reasons: off, low, high, max...",
    })

    ---@param choice table
    ---@return dsh.ModelConfig
    local function with_model(choice)
      if choice.provider and not choice.model then
        local provider = assert(ctx.llm.provider(choice.provider))
        local first = (provider.models or {})[1] or assert(ctx.llm.parse(provider.id))
        return overlay({ provider = provider.id, model = first.id }, choice)
      end
      return choice
    end

    ---@param agent? dsh.Agent
    ---@return dsh.ModelConfig
    local function inherited(agent)
      if agent and agent.parent then
        return ctx.llm.current(agent.parent)
      end
      local flags = ctx.cli.options()
      local base = agent and agent.session:last("llm/chosen") or config
      local choice = flags.model and assert(ctx.llm.parse(flags.model)) or {}
      choice.reasoningEffort = flags.effort and assert(require("llm.names").effort(flags.effort))
      return overlay(with_model(base), choice)
    end

    ctx.on("llm/choose", function(query)
      local agent = query.agent
      return overlay(inherited(agent), with_model(agent and agent.options or {}))
    end, { order = 100 })

    -- A session stays with a model that was chosen for it: resuming one that ran on a local server
    -- must not send it to the default provider.
    ctx.on("agent/pre-step", function(input, next)
      local agent = input.agent
      if input.step == 1 then
        local chosen, kept = ctx.llm.current(agent), agent.session:last("llm/chosen")
        if not same(chosen, kept or with_model(config)) then
          agent.session:append("llm/chosen", overlay(chosen, {}))
        end
      end
      return next()
    end)
  end,
}
