---@type dsh.Plugin
return {
  inject = { "commands" },
  apply = function(ctx)
    ctx.commands.register({
      name = "review",
      usage = "[FOCUS]",
      description = "Review the uncommitted changes",
      run = function(input, agent)
        local focus = input ~= "" and input or "bugs"
        agent:followup("Review the output of `git diff HEAD` for " .. focus .. ". Change nothing.")
        return "Reviewing for " .. focus .. "."
      end,
    })
  end,
}
