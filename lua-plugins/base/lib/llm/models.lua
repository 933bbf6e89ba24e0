-- Lists and chooses models, for `dsh models` and `/model`.

local json = require("dsh.json")
local names = require("llm.names")

local models = {}

---@param config dsh.ModelConfig
---@return string
function models.label(config)
  local effort = config.reasoningEffort and (" (effort %s)"):format(config.reasoningEffort)
  return config.provider .. "/" .. config.model .. (effort or "")
end

---@param model dsh.Model
---@return string
local function facts(model)
  local window, cost, parts = not model.windowAssumed and model.contextWindow or nil, model.cost, {}
  parts[1] = window
    and (window >= 1e6 and ("%.3gM"):format(window / 1e6) or ("%.0fK"):format(window / 1e3)) .. " tokens"
  parts[#parts + 1] = require("llm.images").accepted_by(model) and "images" or nil
  parts[#parts + 1] = cost and ("$%g in, $%g out"):format(cost.input or 0, cost.output or 0)
  return table.concat(parts, " · ")
end

--- Every provider, with its listed models in full and whether it is usable.
---@param ctx dsh.Context
---@return table[]
function models.survey(ctx)
  local all = {}
  for position, provider in ipairs(ctx.llm.providers()) do
    local entry, err = { id = provider.id, name = provider.name, models = json.array() }, nil
    if provider.check then
      entry.credential, err = provider.check()
    end
    entry.usable, entry.problem = not err, err and err.message
    for index, model in ipairs(provider.models or {}) do
      entry.models[index] = ctx.llm.model({ provider = provider.id, model = model.id })
    end
    all[position] = entry
  end
  return all
end

---@param lines string[]
---@param provider string
---@param listed dsh.Model[]
---@param current dsh.ModelConfig
local function add_rows(lines, provider, listed, current)
  local width = 0
  for _, model in ipairs(listed) do
    width = math.max(width, #model.id)
  end
  for _, model in ipairs(listed) do
    local mark = provider == current.provider and model.id == current.model and "*" or " "
    local row = ("%s %s/%s%s  %s"):format(
      mark,
      provider,
      model.id,
      (" "):rep(width - #model.id),
      facts(model)
    )
    lines[#lines + 1] = row:gsub(" +$", "")
  end
end

---@param ctx dsh.Context
---@return string
local function overview(ctx)
  local current, lines, unlisted, unusable = ctx.llm.current(), {}, {}, {}
  for _, entry in ipairs(models.survey(ctx)) do
    if not entry.usable then
      unusable[#unusable + 1] = "  " .. entry.problem
    elseif not entry.models[1] then
      unlisted[#unlisted + 1] = entry.id
    else
      lines[#lines + 1] = (entry.name or entry.id)
        .. (entry.credential and ", with " .. entry.credential or "")
      add_rows(lines, entry.id, entry.models, current)
      lines[#lines + 1] = ""
    end
  end
  lines[#lines + 1] = unlisted[1]
    and "`dsh models PROVIDER` asks a server for its models: " .. table.concat(unlisted, ", ") .. "\n"
  lines[#lines + 1] = unusable[1] and "Not set up:\n" .. table.concat(unusable, "\n") .. "\n"
  lines[#lines + 1] = ("New sessions use %s. Prices are for a million tokens."):format(models.label(current))
  return table.concat(lines, "\n")
end

---@param provider dsh.Provider
---@return dsh.Model[]
function models.discover(provider)
  if not provider.discover then
    return provider.models or {}
  end
  local found, err = provider.discover()
  return err and err.code == "UNSUPPORTED" and provider.models or assert(found, err)
end

---@param ctx dsh.Context
---@param config dsh.ModelConfig
function models.save_default(ctx, config)
  local changes = {}
  for position, key in ipairs({ "provider", "model", "reasoningEffort" }) do
    changes[position] = { keys = { "agent-default-model", key }, value = config[key] }
  end
  assert(ctx.settings.update(changes))
end

--- `dsh models`.
---@param ctx dsh.Context
---@param words string[]
---@param options table
---@return string
function models.command(ctx, words, options)
  if options.default then
    local config = assert(ctx.llm.parse(options.default))
    config.reasoningEffort = options.effort and assert(names.effort(options.effort))
    local _, err = ctx.llm.check(config)
    models.save_default(ctx, config)
    return "New sessions use " .. models.label(config) .. "." .. (err and " But " .. err.message or "")
  elseif not words[1] then
    return options.json and json.encode(models.survey(ctx), { pretty = true }) or overview(ctx)
  end
  local provider, lines = assert(names.provider(words[1], ctx.llm.providers())), {}
  local found = models.discover(provider)
  add_rows(lines, provider.id, found, ctx.llm.current())
  local text = lines[1] and table.concat(lines, "\n") or provider.id .. " has no models."
  return options.json and json.encode(json.array(found), { pretty = true }) or text
end

--- The usable models, then the usable providers that list none.
---@param ctx dsh.Context
---@return dsh.Choice[]
function models.choices(ctx)
  local choices, servers = {}, {}
  for _, entry in ipairs(models.survey(ctx)) do
    for _, model in ipairs(entry.usable and entry.models or {}) do
      choices[#choices + 1] = { label = entry.id .. "/" .. model.id, description = facts(model) }
    end
    if entry.usable and not entry.models[1] then
      servers[#servers + 1] =
        { label = entry.id .. "/", description = "Ask " .. (entry.name or entry.id) .. " for its models" }
    end
  end
  return table.move(servers, 1, #servers, #choices + 1, choices)
end

--- Has the user pick one of the models that a server has. Where nobody can be asked, it is the first.
---@param found dsh.Model[]
---@param ui dsh.Ui
---@return string? id
function models.pick(found, ui)
  local options = {}
  for position, model in ipairs(found) do
    options[position] = { label = model.id, description = facts(model) }
  end
  assert(found[1], "the server has no models; load one there first")
  return (#found == 1 or not ui.interactive) and found[1].id
    or ui.pick({ title = "Model", options = options })
end

--- Moves an agent, and its session, to a model.
---@param agent dsh.Agent
---@param config dsh.ModelConfig
function models.apply(agent, config)
  local options = agent.options
  options.provider, options.model, options.reasoningEffort =
    config.provider, config.model, config.reasoningEffort
  agent.session:append("llm/chosen", config)
end

--- `/model`.
---@param ctx dsh.Context
---@param input string
---@param agent dsh.Agent
---@param ui dsh.Ui
---@return string?
function models.switch(ctx, input, agent, ui)
  local current, name, effort, save = ctx.llm.current(agent), nil, nil, false
  for word in input:gmatch("%S+") do
    if word == "--default" then
      save = true
    elseif names.effort(word) or name then
      effort = word
    else
      name = word
    end
  end
  local label = current.provider .. "/" .. current.model
  if input == "" and not ui.interactive then
    return "The model is " .. models.label(current) .. "."
  elseif input == "" then
    name = ui.pick({ title = "Model", options = models.choices(ctx), current = label })
  else
    name = name or label
  end
  local provider = name and names.provider(name:gsub("/$", ""), ctx.llm.providers())
  if provider and not (provider.models or {})[1] and ui.interactive then
    local id = models.pick(models.discover(provider), ui)
    name = id and provider.id .. "/" .. id
  end
  if not name then
    return nil
  end
  local config = assert(ctx.llm.parse(name))
  config.reasoningEffort = effort or config.provider == current.provider and current.reasoningEffort or nil
  assert(ctx.llm.check(config))
  models.apply(agent, config)
  if save then
    models.save_default(ctx, config)
  end
  return ("The model is now %s%s."):format(models.label(config), save and ", for new sessions too" or "")
end

return models
