-- Delegation: starts subagents through provider rows, within limits, and brings their answers back.
local tables = require("dsh.tables")
local task = require("dsh.task")

---@class dsh.Context
---@field subagents dsh.Subagents

---@class dsh.SubagentRequest
---@field parent dsh.Agent
---@field description string A few words, for the user.
---@field background? boolean
---@field preset? string
---@field persona? string
---@field agentOptions? table
---@field toolFilter? { allow?: string[], deny?: string[] }
---@field prepare? fun(child: dsh.Agent) Registers extras on an in-process child.

---@class dsh.SubagentResult
---@field status "ok"|"error"|"interrupted"
---@field text string The final answer, or what went wrong.

---One conversation with a subagent. A provider makes it, and does no work until `run`.
---@class dsh.Subagent
---@field id string
---@field run fun(self, prompt: string): dsh.SubagentResult Runs to an answer. It is stopped by cancellation.
---@field steer? fun(self, message: string) Reaches it while it runs.
---@field continuable? boolean Whether `run` may be called again.

---@class dsh.SubagentProvider
---@field name string
---@field open fun(request: dsh.SubagentRequest, id?: string): dsh.Subagent With an id, one from an earlier run.

---@class dsh.Child
---@field id string
---@field description string
---@field subagent dsh.Subagent
---@field request dsh.SubagentRequest
---@field task? dsh.Task While it runs.
---@field last? dsh.SubagentResult

---@param agent dsh.Agent
---@return dsh.Child[]
local function children_of(agent)
  return agent.ctx.keep("subagents", function()
    local children = {}
    agent.ctx.on("agent/cancelled", function()
      for _, child in ipairs(children) do
        if child.task then
          child.task:cancel()
        end
      end
    end)
    return children
  end)
end

---Runs a child to its answer in a task of its own, so that it can be interrupted apart from its parent.
---@param child dsh.Child
---@param prompt string
---@param running { count: integer }
---@return dsh.Signal done Fires with the result.
local function launch(child, prompt, running)
  local parent, done = child.request.parent, task.signal()
  local notice = { parent = parent, id = child.id, description = child.description }
  local work = task.spawn(function()
    return child.subagent:run(prompt)
  end)
  child.task, running.count = work, running.count + 1
  task.spawn(function()
    local ok, result = work:join()
    child.task, running.count = nil, running.count - 1
    child.last = ok and result
      or task.message(result) == "cancelled" and { status = "interrupted", text = "It was interrupted." }
      or { status = "error", text = task.message(result) }
    notice.result = child.last
    parent.ctx.emit("subagent/end", notice)
    done:fire(child.last)
  end)
  parent.ctx.emit("subagent/start", notice)
  return done
end

---@param child dsh.Child
---@param done dsh.Signal
local function report_back(child, done)
  local parent = child.request.parent
  local release = parent:hold()
  task.spawn(function()
    local result = done:wait()
    local text = ('<subagent id="%s" status="%s">\n%s\n</subagent>'):format(
      child.id,
      result.status,
      result.text
    )
    -- One that was stopped must not wake the parent that the user has just stopped.
    local deliver = result.status == "interrupted" and parent.inject or parent.steer
    pcall(deliver, parent, text, { kind = "subagent", id = child.id, outside = true })
    release()
  end)
end

---@type dsh.Plugin
return {
  name = "subagents",
  config = {
    maxRunning = {
      type = "integer",
      default = 256,
      minimum = 1,
      description = "Subagents at work at once, in all.",
    },
  },
  apply = function(ctx, config)
    local running = ctx.keep("running", function()
      return { count = 0 }
    end)

    ctx.provide("subagents", function(caller)
      ---@class dsh.Subagents
      local subagents = {}

      ---@param provider dsh.SubagentProvider
      ---@return fun() undo
      function subagents.register(provider)
        return caller.registry("subagent-providers").add(provider.name, provider)
      end

      ---Makes a subagent, and notes it in its parent's log.
      ---@param provider string
      ---@param request dsh.SubagentRequest
      ---@param id? string One that the parent made in an earlier run.
      ---@return dsh.Child
      function subagents.open(provider, request, id)
        local parent = request.parent
        local found = parent.ctx.registry("subagent-providers").get(provider)
          or error(
            task.failure("UNKNOWN_PROVIDER", ('no row provides subagents of the kind "%s"'):format(provider))
          )
        local subagent = found.open(request, id)
        if not id then
          local descriptor = { id = subagent.id, provider = provider, description = request.description }
          descriptor.preset, descriptor.persona = request.preset, request.persona
          descriptor.agentOptions, descriptor.toolFilter = request.agentOptions, request.toolFilter
          assert(parent.session:append("subagent/descriptor", descriptor))
        end
        local child =
          { id = subagent.id, description = request.description, subagent = subagent, request = request }
        table.insert(children_of(parent), child)
        return child
      end

      ---Gives a child a prompt. In the foreground, waits for the result. In the background, returns at once,
      ---and the result reaches the parent as a message.
      ---@param child dsh.Child
      ---@param prompt string
      ---@return dsh.SubagentResult?
      function subagents.run(child, prompt)
        if running.count >= config.maxRunning then
          local message = ("%d subagents are already at work; wait for one to finish"):format(running.count)
          error(task.failure("TOO_MANY_SUBAGENTS", message))
        end
        local done = launch(child, prompt, running)
        if child.request.background then
          return report_back(child, done)
        end
        local ok, result = pcall(done.wait, done)
        if not ok then
          if child.task then
            child.task:cancel()
          end
          task.shield(done.wait, done)
          error(result, 0)
        end
        return result
      end

      ---Drops a finished child from the list, for a caller that makes many.
      ---@param child dsh.Child
      function subagents.forget(child)
        local children = children_of(child.request.parent)
        local _, index = tables.find(children, "id", child.id)
        table.remove(children, index or #children + 1)
      end

      ---@param agent dsh.Agent
      ---@return dsh.Child[] children Those of this run of the harness, oldest first.
      function subagents.children(agent)
        return children_of(agent)
      end

      ---A child by its id, from an earlier run of the harness too.
      ---@param agent dsh.Agent
      ---@param id string
      ---@return dsh.Child? child
      ---@return dsh.Failure? err
      function subagents.find(agent, id)
        local child = tables.find(children_of(agent), "id", id)
        if child then
          return child
        end
        for event in agent.session:events({ types = { "subagent/descriptor" } }) do
          if event.data.id == id then
            event.data.parent = agent
            return subagents.open(event.data.provider, event.data, id)
          end
        end
        return nil,
          task.failure("UNKNOWN_SUBAGENT", "you have no subagent of that id; list_agents shows them")
      end

      return subagents
    end)
  end,
}
