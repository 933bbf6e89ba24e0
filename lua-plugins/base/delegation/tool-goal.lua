-- The model's side of goals. It may report on a goal; setting or steering one needs the user's word.
local json = require("dsh.json")
local task = require("dsh.task")

local FIRST_ROUND_TO_BLOCK = 3
local PHASES = { pause = "paused", resume = "active", blocked = "blocked" }
local ROUNDS = { name = "max_goal_rounds", type = "integer", minimum = 1 }
local OUTPUT = { schema = require("tools.outputs").goal }

---@param message string
---@return nil
---@return dsh.Failure
local function refuse(message)
  return nil, task.failure("GOAL_REFUSED", message)
end

---@type dsh.Plugin
return {
  name = "tool-goal",
  inject = { "tools", "goals" },
  apply = function(ctx)
    ---The turns in which a user spoke to a root agent.
    ---@type table<dsh.Turn, true>
    local spoken = setmetatable({}, { __mode = "k" })
    ctx.on("agent/inbox/claimed", function(agent, messages)
      for _, message in ipairs(agent.parent and {} or messages) do
        spoken[agent.turn] = spoken[agent.turn] or message.source.kind == "user" or nil
      end
    end)

    ---@param agent dsh.Agent
    ---@return table
    local function report(agent)
      local goal, armed = ctx.goals.get(agent)
      return { goal = goal or json.null, activation = armed and "armed" or "disarmed" }
    end

    ---@param agent dsh.Agent?
    ---@return boolean
    local function is_root(agent)
      return not (agent and agent.parent)
    end

    ctx.tools.register({
      name = "get_goal",
      description = "Read this session's goal.",
      deferred = true,
      read_only = true,
      available = is_root,
      output = OUTPUT,
      execute = function(_, call)
        return report(call.agent)
      end,
    })

    ctx.tools.register({
      name = "create_goal",
      description = "When the user asks for it, set an objective that you are prompted about until it is complete.",
      parameters = { { name = "objective", type = "string", required = true }, ROUNDS },
      deferred = true,
      read_only = true,
      available = is_root,
      output = OUTPUT,
      execute = function(args, call)
        local existing = ctx.goals.get(call.agent)
        if not spoken[call.agent.turn] then
          return refuse("only a turn in which the user spoke can set a goal")
        elseif existing and existing.phase ~= "complete" then
          return refuse("there is a goal already; change it with update_goal")
        end
        ctx.goals.create(call.agent, args.objective, { maxRounds = args.max_goal_rounds })
        return report(call.agent)
      end,
    })

    ctx.tools.register({
      name = "update_goal",
      description = "Mark the goal complete or blocked; or, when the user asks, edit, pause or resume it.",
      parameters = {
        { name = "goal_id", type = "string", required = true },
        { name = "revision", type = "integer", required = true },
        {
          name = "action",
          type = "string",
          required = true,
          enum = { "edit", "pause", "resume", "complete", "blocked" },
        },
        { name = "objective", type = "string" },
        ROUNDS,
        { name = "blocked_reason", type = "string" },
      },
      deferred = true,
      available = is_root,
      summary = function(args)
        return args.action
      end,
      output = OUTPUT,
      execute = function(args, call)
        local agent, action = call.agent, args.action
        local goal, asked = ctx.goals.get(agent), spoken[agent.turn]
        if not goal or goal.id ~= args.goal_id or goal.revision ~= args.revision then
          return refuse("that is not the current goal and revision: " .. json.encode(report(agent)))
        elseif action == "complete" then
          local completed, err = ctx.goals.complete(agent)
          return completed and report(agent), err
        elseif action == "blocked" and not args.blocked_reason then
          return refuse("give a blocked_reason")
        elseif action == "blocked" and not asked and goal.roundsStarted < FIRST_ROUND_TO_BLOCK then
          return refuse(
            ("try other ways first; a goal can be blocked from round %d"):format(FIRST_ROUND_TO_BLOCK)
          )
        elseif action ~= "blocked" and not asked then
          return refuse(("only a turn in which the user spoke can %s a goal"):format(action))
        end
        local changes =
          { phase = PHASES[action], blockedReason = action == "blocked" and args.blocked_reason or nil }
        if action ~= "blocked" then
          changes.objective, changes.maxRounds = args.objective, args.max_goal_rounds
        end
        ctx.goals.update(agent, action, changes)
        return report(agent)
      end,
    })
  end,
}
