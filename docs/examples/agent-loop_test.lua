---@type dsh.Tests
return {
  ["plans, acts, then verifies"] = function(t)
    local turn = t.ask("Write a.txt.", {
      { name = "write", arguments = { file_path = "early.txt", content = "x" } },
      { name = "write", arguments = { file_path = "a.txt", content = "done" } },
      "Written.",
      { name = "read", arguments = { file_path = "a.txt" } },
      "Checked.",
    })
    t.contains(turn.requests[1].text, "First write a short plan")
    t.contains(turn.requests[2].text, "Now carry out the plan")
    t.contains(turn.requests[4].text, "Check your work")
    t.equal({ turn.text, t.read("a.txt"), t.read("early.txt") }, { "Checked.", "done" })
  end,
}
