---@type dsh.Plugin
return {
  inject = { "llm" },
  apply = function(ctx)
    ctx.llm.register({
      id = "echo",
      models = { { id = "loud", contextWindow = 100000 } },
      stream = function(request, emit)
        local messages = request:messages()
        for _, block in ipairs(messages[#messages].content) do
          emit({ type = "text-delta", text = (block.text or ""):upper() })
        end
        emit({ type = "finish", reason = "stop" })
      end,
    })
  end,
}
