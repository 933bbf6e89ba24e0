---@type dsh.Plugin
return {
  inject = { "commands" },
  apply = function(ctx)
    local tally = ctx.keep("tally", function()
      return { calls = 0 }
    end)
    ctx.on("tools/result", function()
      tally.calls = tally.calls + 1
    end)
    ctx.commands.register({
      name = "tally",
      description = "Count the tool calls so far",
      run = function()
        return "Calls: " .. tally.calls
      end,
    })
  end,
}
