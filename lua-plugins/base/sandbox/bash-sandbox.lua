-- Runs the model's shell commands, each in a fresh `bash -c` inside the agent's sandbox.

---@class dsh.Context
---@field shell dsh.Shell

---@class dsh.ShellRequest
---@field agent dsh.Agent
---@field command string
---@field call? dsh.Call Brings what was approved for it.
---@field workdir? string Relative to the agent's working directory.
---@field env? table<string, string|false>
---@field timeout_ms? number By default and at most, what the row's config says.
---@field on_output? fun(text: string) Gets the newest output, ten times a second at most.
---@field unconfined? boolean For a command that the user typed.
---@field lasting? boolean The process belongs to the agent, not to the calling row, and so survives reloads.
---@field outlast? fun(process: dsh.Process): string? May make a job of it at the deadline, and give its id.
---@field options? table Fields of `dsh.ProcessOptions` to replace.

---@class dsh.ShellResult: dsh.Ran
---@field timeout_ms number
---@field job? string The job that it has become.
---@field note? string More for the model to know.

local app = require("dsh.app")
local tables = require("dsh.tables")
local task = require("dsh.task")

local PROGRESS_MS, PROGRESS_BYTES = 100, 4096
---Linux takes no longer argument.
local MAX_COMMAND_BYTES = 128 * 1024 - 1

---Nobody can answer a pager, an editor or a prompt, and colour codes only cost tokens.
local UNATTENDED = {
  NO_COLOR = "1",
  TERM = "dumb",
  PAGER = "cat",
  GIT_PAGER = "cat",
  GIT_EDITOR = "true",
  GIT_TERMINAL_PROMPT = "0",
  DSH_SHELL = "1",
}

---@param request dsh.ShellRequest
---@return table<string, string|false>
local function environment(request)
  local session = request.agent.session
  local env = { DSH_HOME = app.home, DSH_SESSION_ID = session.id, DSH_SESSION_JSONL = session.path }
  return tables.merge(env, UNATTENDED, request.env)
end

---@param process dsh.Process
---@param timeout_ms number
---@param on_output? fun(text: string)
---@return dsh.Exit?
local function follow(process, timeout_ms, on_output)
  local deadline = task.now() + timeout_ms
  while task.now() < deadline do
    local exit = process:wait(math.min(PROGRESS_MS, deadline - task.now()))
    if exit then
      return exit
    elseif on_output then
      local text = process:peek("stdout", PROGRESS_BYTES) .. process:peek("stderr", PROGRESS_BYTES)
      if text ~= "" then
        on_output(text)
      end
    end
  end
  return process:wait(0)
end

---@param ctx dsh.Context
---@param config table
---@return dsh.Shell
local function service(ctx, config)
  ---@class dsh.Shell
  ---@field timeout_ms number The default.
  ---@field max_timeout_ms number
  local shell = { timeout_ms = config.timeoutMs, max_timeout_ms = config.maxTimeoutMs }

  ---Why a command cannot be passed to bash, if it cannot.
  ---@param command string
  ---@return dsh.Failure?
  function shell.check(command)
    if #command > MAX_COMMAND_BYTES or command:find("\0", 1, true) then
      local why = "a command can hold 128 KB and no NUL byte; write its data to a file first"
      return task.failure("INVALID_COMMAND", why)
    end
  end

  ---Starts a command, with both its streams captured. The caller closes the process.
  ---@param request dsh.ShellRequest
  ---@return dsh.Process? process
  ---@return dsh.Failure? err
  function shell.start(request)
    local agent, command = request.agent, request.command
    local refusal = shell.check(command)
    if refusal then
      return nil, refusal
    end
    local workdir = request.workdir
    local is_anchored = workdir and (workdir:find("^[/~]") or workdir:find("^%$TMPDIR"))
    local options = {
      argv = { config.program, "-c", "--", command },
      label = command,
      sandbox = not request.unconfined and ctx.sandbox.of(agent, request.call) or nil,
      cwd = is_anchored and workdir or (agent.workdir or agent.cwd) .. "/" .. (workdir or ""),
      env = environment(request),
      max_bytes = config.maxOutputBytes,
      spill = ("%s/outputs/bash-%s"):format(agent.session.dir, require("dsh.hash").uuid():sub(-8)),
    }
    tables.merge(options, request.options)
    local spawn = require("dsh.process").spawn
    if request.lasting then
      return select(2, assert(agent.ctx.call(spawn, options)))
    end
    return spawn(options)
  end

  ---Waits for a started command, passing on its output.
  ---@type fun(process: dsh.Process, timeout_ms: number, on_output?: fun(text: string)): dsh.Exit?
  shell.follow = follow

  ---Runs a command to its end or its deadline. An exit code other than 0 is no failure.
  ---@param request dsh.ShellRequest
  ---@return dsh.ShellResult? result
  ---@return dsh.Failure? err
  function shell.run(request)
    local process, err = shell.start(request)
    if not process then
      return nil, err
    end
    local job ---@type string?
    local _ <close> = task.defer(function()
      if not job then
        process:close()
      end
    end)
    local timeout_ms = math.min(request.timeout_ms or config.timeoutMs, config.maxTimeoutMs)
    local exit = follow(process, timeout_ms, request.on_output)
    job = not exit and request.outlast and request.outlast(process) or nil
    if not (exit or job) then
      process:stop()
    end
    -- Even KILL does not end a process that is stuck in the kernel.
    local result = exit or job and { job = job } or process:wait(5000) or {} --[[@as table]]
    result.stdout, result.stderr = process:take("stdout"), process:take("stderr")
    result.timed_out, result.timeout_ms = not (exit or job), timeout_ms
    return result
  end

  return shell
end

---@type dsh.Plugin
return {
  name = "bash-sandbox",
  inject = { "sandbox" },
  config = {
    program = { type = "string", default = "bash", description = "The shell." },
    timeoutMs = {
      type = "integer",
      minimum = 1,
      default = 60000,
      description = "After this, a command becomes a job.",
    },
    maxTimeoutMs = {
      type = "integer",
      minimum = 1,
      default = 600000,
      description = "The most that a call may ask for.",
    },
    maxOutputBytes = {
      type = "integer",
      minimum = 100,
      default = 40000,
      description = "How much of each stream the model sees. The rest is saved in a file.",
    },
  },
  apply = function(ctx, config)
    ctx.provide("shell", service(ctx, config))
  end,
}
