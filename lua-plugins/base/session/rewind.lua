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

---Tells the model that files went back while the conversation did not.
---@param agent dsh.Agent
---@return string?
local function notice(agent)
  local last = agent.session:last("rewind/restored")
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
      local actions, history = require("rewind.actions"), require("rewind.history")
      if to == "undo" then
        local span, origin = history.last_rewind(agent.session)
        if not (span or origin) then
          return nil, task.failure("NO_REWIND", "There is no rewind to undo in this session.")
        end
        local plan = actions.plan(ctx, agent, { span }, diff_bytes)
        plan.origin = origin
        return plan
      end
      for _, point in ipairs(history.points(agent.session)) do
        if point.turn == to then
          local plan = actions.plan(ctx, agent, history.spans(agent.session, point.seq), diff_bytes)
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
          return require("rewind.actions").apply(ctx, agent, plan, choice)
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
