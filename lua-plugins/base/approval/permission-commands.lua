-- The user's side of permissions: `/permissions`, `/approvals`, `dsh approvals` and `--allow`.
local app = require("dsh.app")

---@param kept dsh.KeptRule
---@return string
local function describe(kept)
  local rule = kept.rule
  local grant = rule.command and ", with " .. require("approval.permissions").describe(rule.permissions) or ""
  return require("dsh.terminal").escape(
    ("%s  %-7s  %s%s"):format(kept.id:sub(1, 8), kept.scope, rule.subject, grant)
  )
end

---Lists rules, or removes those that `remove ID` or `remove all` names.
---@param rules dsh.KeptRule[]
---@param words string[]
---@param remove fun(id: string): true?, any
---@return string? text
---@return any err
local function manage(rules, words, remove)
  local lines, verb, which = {}, words[1] or "list", words[2]
  if not (verb == "list" and not which or verb == "remove" and which and not words[3]) then
    return nil, "use `list`, `remove ID` or `remove all`"
  end
  for _, kept in ipairs(rules) do
    if verb == "list" then
      lines[#lines + 1] = describe(kept)
    elseif which == "all" or which == kept.id:sub(1, 8) then
      local removed, err = remove(kept.id)
      if not removed then
        return nil, err
      end
      lines[#lines + 1] = "Removed " .. describe(kept)
    end
  end
  if not lines[1] and which and which ~= "all" then
    return nil, ("no rule has the id %s; `list` shows them"):format(which)
  end
  return lines[1] and table.concat(lines, "\n") or "Nothing is remembered for this project."
end

---@param text string
---@return string? problem Why the user cannot grant this.
local function flaw_in(text)
  local list, problem = require("approval.permissions").parse(text, tostring)
  for _, permission in ipairs(list or {}) do
    if require("approval.presets").RANKS[permission] then
      return permission .. " is a permission preset; choose it with --permission-mode or /permissions"
    end
  end
  return list and not list[1] and "name what to allow, such as network" or problem
end

---@param ctx dsh.Context
---@param agent dsh.Agent
---@param text string
---@param scope "session"|"project"
---@return string? text
---@return any err
local function allow(ctx, agent, text, scope)
  local asking = require("approval.asking")
  local list, problem = asking.parse(text, ctx.sandbox.of(agent))
  problem = problem or flaw_in(text)
  if not list or problem then
    return nil, problem
  end
  for _, permission in ipairs(list) do
    local rule = asking.grant(permission, ctx.permission.current(agent).sandbox)
    local saved, err = require("approval.rules").add(agent, rule, scope)
    if not saved then
      return nil, err
    end
  end
  agent.session:append("approval/granted", { permissions = list, scope = scope })
  return ("Allowed %s, for this %s."):format(require("approval.permissions").describe(list), scope)
end

---@param ctx dsh.Context
local function add_permissions_command(ctx)
  ---@return dsh.Choice[]
  local function options()
    local choices = {}
    for index, preset in ipairs(ctx.permission.list()) do
      choices[index] = { label = preset.name, description = preset.description }
    end
    return choices
  end

  ctx.commands.register({
    name = "permissions",
    usage = "[PRESET]",
    description = "Choose what the agent may do without asking",
    complete = options,
    run = function(input, agent, ui)
      local preset, problem = ctx.permission.current(agent), nil ---@type dsh.PermissionPreset?, string?
      local name = input ~= "" and input
        or ui.interactive
          and ui.pick({ title = "Permissions", options = options(), current = assert(preset).name })
      if name then
        preset, problem = ctx.permission.set(agent, name)
      end
      return preset and ("Permissions: %s (sandbox %s, approval %s)"):format(
        preset.name,
        preset.sandbox,
        preset.approval
      ),
        problem
    end,
  })
end

---@param ctx dsh.Context
local function add_approvals_commands(ctx)
  ctx.commands.register({
    name = "approvals",
    usage = "[remove ID|all] [allow|always PERMISSION]",
    description = "List, add or remove what is allowed without asking",
    run = function(input, agent)
      local store, words = require("approval.rules"), {}
      for word in input:gmatch("%S+") do
        words[#words + 1] = word
      end
      if words[1] == "allow" or words[1] == "always" then
        return allow(ctx, agent, input:match("^%a+%s*(.*)"), words[1] == "allow" and "session" or "project")
      end
      local text, err = manage(store.of(agent), words, function(id)
        return store.remove(agent, id)
      end)
      if text and words[1] == "remove" then
        ctx.permission.changed(agent)
      end
      return text, err
    end,
  })

  ctx.cli.command({
    name = "approvals",
    usage = "approvals [list | remove ID | remove all]",
    description = "List or remove what is always allowed in this project.",
    run = function(words)
      local store = require("approval.rules")
      local text, err = manage(store.of_project(app.cwd), words, function(id)
        return store.remove_from_project(app.cwd, id)
      end)
      app.stdout((text or error(err, 0)) .. "\n")
    end,
  })
end

---@type dsh.Plugin
return {
  name = "permission-commands",
  inject = { "cli", "commands", "permission", "sandbox" },
  apply = function(ctx)
    add_permissions_command(ctx)
    add_approvals_commands(ctx)
    ctx.cli.flag({
      name = "allow",
      value = "PERMISSION",
      repeatable = true,
      description = "Grant network, port:N, write:PATH, read:PATH or socket:PATH for this run.",
      check = flaw_in,
    })
    -- `dsh sandbox` has no agent to keep them.
    ctx.on("sandbox/access", function(access, next)
      for _, text in ipairs(not access.agent and ctx.cli.options().allow or {}) do
        local permissions = require("approval.permissions")
        permissions.apply(access, assert(permissions.parse(text, require("dsh.fs").absolute)))
      end
      return next()
    end)
    ctx.on("agent/created", function(agent)
      for _, text in ipairs(not agent.parent and ctx.cli.options().allow or {}) do
        local allowed, err = allow(ctx, agent, text, "session")
        if not allowed then
          ctx.warn(("--allow %s grants nothing: %s"):format(text, err))
        end
      end
    end)
  end,
}
