-- Goes back to an earlier prompt: the files, the conversation (as a fork), or both.

---@class dsh.Context
---@field rewind dsh.Rewind

---What going back would do. Show it to the user, then hand it to `apply`.
---@class dsh.RewindPlan: dsh.ReversalPlan
---@field point? dsh.RewindPoint Missing for an undo.
---@field origin? string For an undo, the session to return to.
---@field gaps string[] Why the changes of some turns cannot be taken back.
---@field reversal? dsh.Reversal

---@class dsh.RewindChoice
---@field files? boolean
---@field conversation? boolean
---@field conflicts? "keep"|"overwrite" Needed if files go back and the plan has a conflict.

---@class dsh.Rewound
---@field agent dsh.Agent The agent to go on with: another one if the conversation went back.
---@field files? dsh.Restored

local task = require("dsh.task")

local RESTORED = "rewind/restored"

---@param ctx dsh.Context
---@param agent dsh.Agent
---@param spans dsh.LoggedSpan[]
---@param diff_bytes? integer
---@return dsh.RewindPlan
local function plan_files(ctx, agent, spans, diff_bytes)
  local store, usable = ctx.checkpoints.store(agent), {}
  local plan = { files = {}, uncovered = {}, gaps = {} }
  for _, span in ipairs(spans) do
    local elsewhere = span.store ~= require("dsh.fs").basename(store) and "it ran in another folder"
    if span.problem or elsewhere then
      local what = span.turn and "prompt " .. span.turn or "a rewind"
      table.insert(plan.gaps, ("%s: %s"):format(what, span.problem or elsewhere))
    else
      usable[#usable + 1] = { before = span.before, after = span.after }
    end
  end
  if not usable[1] then
    return plan
  end
  local now, err = ctx.checkpoints.take(agent)
  local reversal, found = { spans = usable, now = now }, nil
  if now then
    found, err = require("dsh.checkpoint").plan(store, reversal, diff_bytes)
  end
  if found then
    plan.files, plan.uncovered, plan.reversal = found.files, found.uncovered, reversal
  else
    plan.gaps = { task.message(err) }
  end
  return plan
end

---Restores files between two checkpoints of its own, which is what lets it be undone.
---@param ctx dsh.Context
---@param agent dsh.Agent
---@param reversal dsh.Reversal
---@param overwrite boolean
---@return dsh.Restored report
---@return dsh.LoggedSpan span
local function restore(ctx, agent, reversal, overwrite)
  local store, cause = ctx.checkpoints.store(agent), { rewind = true }
  local before = assert(ctx.checkpoints.mark(agent, "before", cause))
  assert(agent.session:sync())
  local report, err = require("dsh.checkpoint").restore(ctx.sandbox.of(agent), store, reversal, overwrite)
  local after = ctx.checkpoints.mark(agent, "after", cause)
  return assert(report, err), { before = before, after = after, store = require("dsh.fs").basename(store) }
end

---@param ctx dsh.Context
---@param id string
---@return dsh.Agent
local function agent_of(ctx, id)
  for _, agent in ipairs(ctx.agents.list()) do
    if agent.id == id then
      return agent
    end
  end
  return ctx.agents.create({ session_id = id })
end

---@param ctx dsh.Context
---@param agent dsh.Agent
---@param plan dsh.RewindPlan
---@param choice dsh.RewindChoice
---@return dsh.Rewound
local function apply(ctx, agent, plan, choice)
  if choice.conversation and plan.origin then
    agent = agent_of(ctx, plan.origin)
  end
  local report, span
  if choice.files and plan.reversal then
    report, span = restore(ctx, agent, plan.reversal, choice.conflicts == "overwrite")
  end
  if choice.conversation and plan.point then
    local session = assert(ctx.sessions.fork(agent.id, plan.point.seq, { preset = agent.preset }))
    assert(session:append("rewind/forked", { from = agent.id, to = session.id, span = span }))
    local options = {}
    for key, value in pairs(agent.options) do
      options[key] = value
    end
    agent =
      ctx.agents.create({ session = session, cwd = agent.cwd, preset = agent.preset, options = options })
  elseif report and report.restored[1] and not plan.origin then
    local paths = table.move(report.restored, 1, 20, 1, {})
    assert(
      agent.session:append(
        RESTORED,
        { afterTurn = agent.session.turns, count = #report.restored, paths = paths }
      )
    )
  end
  return { agent = agent, files = report }
end

---Tells the model that files went back while the conversation did not.
---@param agent dsh.Agent
---@return string?
local function notice(agent)
  local last = agent.session:last(RESTORED)
  local text = "After turn %d the user restored files to another point in this conversation: %s (%d in all)."
  return last and text:format(last.afterTurn, table.concat(last.paths, ", "), last.count)
end

---@type dsh.Plugin
return {
  name = "rewind",
  inject = { "agents", "checkpoints", "prompt", "sandbox", "sessions" },
  config = {},
  apply = function(ctx)
    ---@class dsh.Rewind
    local rewind = {}

    ---The prompts to go back to, oldest first.
    ---@param agent dsh.Agent
    ---@return dsh.RewindPoint[]
    function rewind.points(agent)
      return require("rewind.history").points(agent.session)
    end

    ---Plans going back to just before a turn, or undoing the latest rewind. It changes nothing.
    ---@param agent dsh.Agent
    ---@param to integer|"undo"
    ---@param diff_bytes? integer How much room there is for diffs. Without it there are none.
    ---@return dsh.RewindPlan? plan
    ---@return dsh.Failure? err
    function rewind.plan(agent, to, diff_bytes)
      local history = require("rewind.history")
      if to == "undo" then
        local span, origin = history.last_rewind(agent.session)
        if not (span or origin) then
          return nil, task.failure("NO_REWIND", "There is no rewind to undo in this session.")
        end
        local plan = plan_files(ctx, agent, { span }, diff_bytes)
        plan.origin = origin
        return plan
      end
      for _, point in ipairs(history.points(agent.session)) do
        if point.turn == to then
          local plan = plan_files(ctx, agent, history.spans(agent.session, point.seq), diff_bytes)
          plan.point = point
          return plan
        end
      end
      return nil, task.failure("NO_SUCH_PROMPT", ("This session has no prompt %s."):format(to))
    end

    ---Carries out a plan. A file that has changed since the plan was made is left alone.
    ---@param agent dsh.Agent
    ---@param plan dsh.RewindPlan
    ---@param choice dsh.RewindChoice
    ---@return dsh.Rewound? rewound
    ---@return dsh.Failure? err `REWIND_CONFLICT` until `choice.conflicts` says what to do about them.
    function rewind.apply(agent, plan, choice)
      if agent.status ~= "idle" then
        return nil, task.failure("AGENT_BUSY", "Stop the turn, or let it finish, before you rewind.")
      end
      local conflicts = {}
      for _, file in ipairs(choice.files and not choice.conflicts and plan.files or {}) do
        conflicts[#conflicts + 1] = file.conflict and file.path or nil
      end
      if conflicts[1] then
        local message = "Changed outside the agent's turns too: " .. table.concat(conflicts, ", ")
        return nil, task.failure("REWIND_CONFLICT", message, { paths = conflicts })
      end
      -- In a task of its own, so that a cancel cannot leave it half done.
      local ok, rewound = task
        .spawn(function()
          return apply(ctx, agent, plan, choice)
        end)
        :join()
      if not ok then
        return nil, rewound
      end
      return rewound
    end

    ctx.provide("rewind", rewind)
    ctx.prompt.context({ name = "rewind", text = notice })
  end,
}
