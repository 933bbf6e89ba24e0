-- `dsh sandbox`, which runs one command under the policy, and `dsh doctor`, which tests the backend.
local app = require("dsh.app")

---@param sandbox dsh.Sandbox
---@return integer
local function print_rules(sandbox)
  app.stdout(("%s; paths that no rule contains are readable\n"):format(sandbox.mode))
  for _, rule in ipairs(assert(sandbox:rules())) do
    app.stdout(("%-11s%s\n"):format(rule.access, require("dsh.terminal").escape(rule.path)))
  end
  return 0
end

---@param ctx dsh.Context
---@param argv string[]
---@return integer
local function run(ctx, argv)
  local process <close>, err = require("dsh.process").spawn({
    argv = argv,
    sandbox = ctx.sandbox.standalone(),
    cwd = app.cwd,
    stdin = "inherit",
    stdout = "inherit",
    stderr = "inherit",
  })
  if not process then
    app.stderr(("dsh: %s\n"):format(err))
    -- A shell's codes for a program that is missing and one that cannot be run.
    return assert(err).code == "NOT_FOUND" and 127 or 126
  end
  -- It is in a session of its own, which the terminal's Ctrl-C does not reach.
  ctx.on("app/interrupt", function()
    process:signal("SIGINT")
    return true
  end)
  local exit = assert(process:wait())
  if exit.removed then
    app.stderr(("dsh: %s is protected, so it was removed and the command was stopped\n"):format(exit.removed))
  end
  return exit.removed and math.max(exit.status, 1) or exit.status
end

---@type dsh.Plugin
return {
  name = "sandbox-cli",
  inject = { "cli", "sandbox" },
  config = {},
  apply = function(ctx)
    ctx.cli.command({
      name = "sandbox",
      usage = "sandbox [FLAGS] -- COMMAND [ARGUMENT...]",
      description = "Run one command as the model's commands are run.",
      flags = { { name = "rules", description = "List the policy's paths instead." } },
      run = function(words, options)
        if options.rules then
          return print_rules(ctx.sandbox.standalone())
        elseif not words[1] then
          app.stderr("dsh: name a command, as in `dsh sandbox -- make test`\n")
          return 1
        end
        return run(ctx, words)
      end,
    })

    ctx.cli.command({
      name = "doctor",
      usage = "doctor [--accept]",
      description = "Test the sandbox on this machine, and say how to mend what it cannot enforce.",
      flags = { { name = "accept", description = "Let the best backend here run despite its gaps." } },
      run = function(_, options)
        return require("sandbox.doctor")(ctx, options.accept)
      end,
    })
  end,
}
