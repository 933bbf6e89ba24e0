-- The `bash` tool.

---@type dsh.Plugin
return {
  name = "tool-bash",
  inject = { "tools", "shell" },
  config = {},
  apply = function(ctx)
    ctx.tools.register({
      name = "bash",
      description = "Run a command in a fresh bash, with no input. Directory and variables do not carry over. "
        .. "Long output is cut in the middle and saved to a file.",
      parameters = {
        { name = "command", type = "string", required = true },
        { name = "description", type = "string", description = "What it does, in a few words" },
        {
          name = "timeoutMs",
          type = "number",
          minimum = 1,
          description = ("Default %d, at most %d"):format(ctx.shell.timeout_ms, ctx.shell.max_timeout_ms),
        },
        { name = "workdir", type = "string" },
      },
      -- The shell has cut it already, keeping head and tail of each stream.
      spill = false,
      summary = function(args)
        return args.command
      end,
      preview = function(args, call)
        return { command = args.command, cwd = args.workdir or call.agent.cwd }
      end,
      execute = function(args, call)
        return ctx.shell.run({
          agent = call.agent,
          call = call,
          command = args.command,
          workdir = args.workdir,
          timeout_ms = args.timeoutMs,
          on_output = function(text)
            call:progress(text)
          end,
        })
      end,
      output = {
        render = function(_, result)
          return require("shell.render")(result)
        end,
      },
      meta = function(_, result)
        return { exitCode = result.status, timedOut = result.timed_out or nil }
      end,
    })
  end,
}
