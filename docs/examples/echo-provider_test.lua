---@type dsh.Tests
return {
  ["says the prompt back"] = function(t)
    t.agent.options = { provider = "echo", model = "loud" }
    t.equal(t.ask("hello").text, "HELLO")
  end,
}
