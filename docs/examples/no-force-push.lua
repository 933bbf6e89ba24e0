---@type dsh.Plugin
return {
  inject = { "tools" },
  apply = function(ctx)
    ctx.tools.guard(function(call)
      local push = call.name == "bash" and call.args.command:match("git%s+push[^;&|]*")
      if push and (push:find("%s%-%-force") or push:find("%s%-f")) then
        return "Force-pushing is not allowed here. Push to a new branch instead."
      end
    end)
  end,
}
