-- The user's side of goals: `/goal`, and `--goal` for an unattended run.
local task = require("dsh.task")

---@param goal dsh.Goal?
---@param armed boolean
---@return string
local function describe(goal, armed)
  if not goal then
    return "There is no goal. Set one with /goal OBJECTIVE."
  end
  local phase = goal.phase == "active" and not armed and "waiting for /goal resume" or goal.phase
  local lines = {
    ("Goal: %s"):format(goal.objective),
    ("It is %s, after %d of %d rounds%s."):format(
      phase,
      goal.roundsStarted,
      goal.maxGoalRounds,
      goal.blockedReason and ": " .. goal.blockedReason or ""
    ),
  }
  lines[#lines + 1] = goal.check and "Check: " .. goal.check
  lines[#lines + 1] = goal.maxCost and ("Cap: $%g"):format(goal.maxCost)
  return table.concat(lines, "\n")
end

---@param goals dsh.Goals
---@param input string
---@param agent dsh.Agent
local function obey(goals, input, agent)
  local word, rest = input:match("^(%S*)%s*(.*)$")
  local is_bare = rest == "" or rest:find("^%-%-%a")
  local is_action = word == "edit" or is_bare and (word == "pause" or word == "resume" or word == "clear")
  local limits, text = require("delegation.limits").parse(is_action and rest or input)
  if is_action and not goals.get(agent) or not is_action and text == "" then
    error(task.failure("USAGE", describe(nil, false)))
  elseif not is_action then
    goals.create(agent, text, limits)
  elseif word == "clear" then
    goals.clear(agent)
  else
    local changes = limits --[[@as table]]
    changes.objective, changes.phase =
      text ~= "" and text or nil, ({ pause = "paused", resume = "active" })[word]
    goals.update(agent, word, changes)
  end
end

---@type dsh.Plugin
return {
  name = "command-goal",
  inject = { "goals", "commands", "cli" },
  apply = function(ctx)
    ctx.commands.register({
      name = "goal",
      description = "Keep working until an objective is met",
      usage = "[--check COMMAND] [--max-cost USD] [--max-rounds N] OBJECTIVE | edit TEXT | pause | resume | clear",
      complete = function()
        return { "edit", "pause", "resume", "clear" }
      end,
      run = function(input, agent)
        if input ~= "" then
          obey(ctx.goals, input, agent)
        end
        return describe(ctx.goals.get(agent))
      end,
    })

    ctx.cli.flag({ name = "goal", value = "OBJECTIVE", description = "Keep working until this is met." })
    ctx.cli.flag({
      name = "goal-check",
      value = "COMMAND",
      description = "The goal is met only once this succeeds.",
    })
    ctx.cli.flag({ name = "goal-max-cost", value = "USD", description = "Block the goal at this cost." })
    ctx.cli.flag({
      name = "goal-max-rounds",
      value = "N",
      description = "Block the goal after this many rounds.",
    })

    ctx.on("frontend/start", function(agent)
      local options = ctx.cli.options()
      if
        not (options.goal or options["goal-check"] or options["goal-max-cost"] or options["goal-max-rounds"])
      then
        return
      end
      local ok, err = pcall(function()
        if not options.goal then
          error(task.failure("USAGE", "a check or a cap needs a goal; give one with --goal OBJECTIVE"))
        end
        local given = { check = options["goal-check"] }
        given["max-cost"], given["max-rounds"] = options["goal-max-cost"], options["goal-max-rounds"]
        ctx.goals.create(agent, options.goal, require("delegation.limits").from(given))
      end)
      if not ok then
        agent.ctx.emit(
          "agent/error",
          agent,
          { code = type(err) == "table" and err.code or "USAGE", message = task.message(err) }
        )
        return true
      end
    end, { order = 100 })

    -- As an error, so that an unattended run says why it stopped and does not exit with 0.
    ctx.on("goal/changed", function(agent, goal, operation)
      if operation == "blocked" then
        agent.ctx.emit("agent/error", agent, { code = "GOAL_BLOCKED", message = goal.blockedReason })
      elseif operation == "pause" and ctx.cli.options().goal and agent.turn and not ctx.get("ui") then
        agent.ctx.emit("agent/error", agent, { code = "GOAL_PAUSED", message = "the model paused the goal" })
      end
    end)
  end,
}
