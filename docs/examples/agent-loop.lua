local PLAN = "First write a short plan. Call no tools yet."
local ACT = "Now carry out the plan."
local VERIFY = "Check your work: run what proves it, mend what fails, then give your answer."

---@type dsh.Plugin
return {
  inject = { "agents", "llm", "tools" },
  apply = function(ctx)
    ctx.on("agent/pre-step", function(proposal, next)
      if proposal.step == 1 then
        local content = { { type = "text", text = PLAN } }
        table.insert(proposal.messages, { content = content, source = { kind = "plugin" } })
      end
      return next()
    end)

    ctx.agents.drive(function(turn)
      local verified = false
      for step in turn:steps() do
        local reply = ctx.llm.ask(step)
        if step.number == 1 then
          turn.agent:inject(ACT) -- any calls in the plan are answered as never started
        elseif #reply.calls > 0 then
          ctx.tools.run(step, reply.calls)
        elseif not verified then
          verified = true
          turn.agent:inject(VERIFY)
        elseif turn:may_stop() then
          return
        end
      end
    end)
  end,
}
