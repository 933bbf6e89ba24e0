---@type dsh.Tests
return {
  patch = "- { id: greet, config: { greeting: Ahoy } }",

  ["greets by name"] = function(t)
    t.equal(t.call("greet", { name = "Ada" }).text, "Ahoy, Ada!")
  end,

  ["the model sees the greeting"] = function(t)
    local turn = t.ask("Greet Ada.", { { name = "greet", arguments = { name = "Ada" } }, "I did." })
    t.contains(turn.requests[2].text, "Ahoy, Ada!")
  end,
}
