-- Decides what a sent line is: a `/command`, a `!shell` command or a message. Shows messages that wait for
-- the agent, and gives them back when a turn is stopped.
local task = require("dsh.task")
local terminal = require("dsh.terminal")
local text = require("repl.text")

local QUICK_MS = 200

---@class dsh.Context
---@field prompts dsh.Prompts

---@class repl.Unsent
---@field id string
---@field text string
---@field label string

---@class repl.Prompts
---@field unsent repl.Unsent[]
---@field busy table<dsh.Task, string|false> What is running, with its line once that is worth showing.

---@param ctx dsh.Context
---@param err any
local function complain(ctx, err)
  local style, message = ctx.repl.style, table.concat(text.lines(task.message(err)), "\n")
  ctx.repl.print(text.hang(style.bad("✗ "), style.bad(message), ctx.repl.columns()))
end

---@param ctx dsh.Context
---@param line string
---@return any err
local function run_command(ctx, line)
  local agent = ctx.repl.agent()
  local output, err = agent.ctx.get("commands").run(line, agent, ctx.ui)
  if output then
    ctx.ui.show(output)
  end
  return err
end

---@param ctx dsh.Context
---@param line string
---@param mode "steer"|"followup"
local function send_message(ctx, line, mode)
  require("frontend.message")(ctx.repl.agent(), line, mode)
end

---@param ctx dsh.Context
---@param state repl.Prompts
---@param line string
---@param mode "steer"|"followup"
---@return boolean failed
local function submit(ctx, state, line, mode)
  local repl, run = ctx.repl, send_message
  if ctx.commands.parse(line) then
    repl.print({ repl.style.dim("› " .. terminal.clean(line)) })
    run = run_command
  elseif line:find("^!%s*%S") then
    run = require("repl.shell")
  elseif not line:find("%S") then
    return false
  end
  local work = task.spawn(function()
    return select(2, pcall(run, ctx, line, mode))
  end)
  state.busy[work] = false
  if not work.done:wait_for(QUICK_MS) and state.busy[work] == false then
    state.busy[work] = line
    repl.redraw()
  end
  local _, err = work:join()
  local stopped = state.busy[work] == nil
  state.busy[work] = nil
  if err and not stopped then
    complain(ctx, err)
  end
  if err and run == send_message then
    ctx.ui.draft(line)
  end
  repl.redraw()
  return err ~= nil
end

---@param ctx dsh.Context
local function apply(ctx)
  local repl, style = ctx.repl, ctx.repl.style
  ---@type repl.Prompts
  local state = ctx.keep("state", function()
    return { unsent = {}, busy = {} }
  end)

  ---@class dsh.Prompts
  local prompts = {}

  ---Stops the running commands or, if there are none, the turn.
  ---@return boolean stopped False if nothing was running.
  function prompts.stop()
    local agent, busy = repl.agent(), state.busy
    state.busy = {}
    for work in pairs(busy) do
      work:cancel()
    end
    if next(busy) or not (agent and require("frontend.turns").is_working(agent)) then
      return next(busy) ~= nil
    end
    require("frontend.turns").withdraw(agent)
    return true
  end

  ctx.provide("prompts", prompts)
  ctx.on("repl/submit", function(line, mode)
    return submit(ctx, state, line, mode)
  end)
  ctx.on("app/interrupt", function()
    -- Ctrl-C is a key, so this is another process's signal, or meant for an editor that has the terminal.
    return repl.terminal() ~= nil and (prompts.stop() or true)
  end)

  ctx.on("agent/inbox/inserted", function(agent, message, queue)
    if agent == repl.agent() and message.source.kind == "user" then
      local said = text.of({ message.content[1] })
      local label = agent.status == "running" and queue:gsub("-", " ") or "sending"
      table.insert(state.unsent, { id = message.id, text = said, label = label })
    end
  end)

  ---@param message dsh.Message
  ---@return string? text
  local function take(message)
    for index, unsent in ipairs(state.unsent) do
      if unsent.id == message.id then
        return table.remove(state.unsent, index).text
      end
    end
  end

  ctx.on("agent/inbox/discarded", function(_, messages)
    local texts = {}
    for _, message in ipairs(messages) do
      texts[#texts + 1] = take(message)
    end
    if texts[1] then
      ctx.ui.draft(table.concat(texts, "\n"))
    end
  end)
  -- A turn that failed or was blocked can end with messages unread.
  ctx.on("agent/status", function(agent, status)
    if status == "idle" and agent == repl.agent() and state.unsent[1] then
      require("frontend.turns").withdraw(agent)
      while state.unsent[1] do
        ctx.ui.draft(table.remove(state.unsent).text)
      end
    end
  end)
  ctx.on("repl/event", function(event)
    if event.type == "user/message" then
      take(event.data)
    end
  end)
  ctx.on("repl/switch", function()
    state.unsent = {}
  end)

  repl.widget({
    name = "unsent",
    order = -40,
    draw = function(columns)
      local rows = {}
      for _, unsent in ipairs(state.unsent) do
        rows[#rows + 1] =
          terminal.clip(style.dim(("  ↳ %s: %s"):format(unsent.label, text.brief(unsent.text))), columns)
      end
      for _, line in pairs(ctx.dialogs.is_open() and {} or state.busy) do
        rows[#rows + 1] = line and terminal.clip(style.dim("  ctrl-c stops " .. text.brief(line)), columns)
          or nil
      end
      return rows
    end,
  })
end

return { name = "repl-prompts", inject = { "repl", "commands", "ui", "dialogs", "calls" }, apply = apply }
