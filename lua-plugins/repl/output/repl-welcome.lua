-- The first and last lines of a session, and the way out of a first run that has no model to talk to.
local app = require("dsh.app")
local text = require("repl.text")

---@param ctx dsh.Context
local function apply(ctx)
  local repl, style = ctx.repl, ctx.repl.style

  ctx.on("repl/switch", function(agent)
    if repl.terminal() then
      local title = ("%s %s  %s"):format(
        style.accent(style.strong("dsh")),
        style.dim(app.version),
        text.brief(text.from_home(agent.cwd))
      )
      local hints = style.dim("/help for commands and keys · @ attaches a file · ! runs a command")
      repl.print(text.hang("", title .. "\n" .. hints, repl.columns()))
    end
  end)
end

return { name = "repl-welcome", inject = { "repl" }, apply = apply }
