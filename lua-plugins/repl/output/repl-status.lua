-- The rules around the input, and the status line under it.
local terminal = require("dsh.terminal")
local text = require("repl.text")

---@param agent dsh.Agent
---@param style dsh.Style
---@return string[] parts The most needed first.
local function status(agent, style)
  local llm, sandbox, meter = agent.ctx.get("llm"), agent.ctx.get("sandbox"), agent.ctx.get("meter")
  local parts = {}
  if llm then
    local config = llm.current(agent)
    parts[1] = style.dim(text.brief(config.model .. " " .. (config.reasoningEffort or "")))
  end
  return parts, sandbox, meter
end

---@param ctx dsh.Context
local function apply(ctx)
  local repl, style = ctx.repl, ctx.repl.style

  ---@param columns integer
  ---@return string[]
  local function rule(columns)
    return { style.dim(("─"):rep(columns)) }
  end

  repl.widget({ name = "rule-above", order = -1, draw = rule })
  repl.widget({ name = "rule-below", order = 1, draw = rule })
  repl.widget({
    name = "status",
    order = 50,
    draw = function(columns)
      return { terminal.clip(table.concat(status(repl.agent(), style), style.dim(" · ")), columns) }
    end,
  })
end

return { name = "repl-status", inject = { "repl" }, apply = apply }
