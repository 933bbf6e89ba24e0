---@type dsh.Tests
return {
  ["asks the model for a review"] = function(t)
    local turn = t.ask("/review races", { "Looks fine." })
    t.equal(turn.output, "Reviewing for races.")
    t.contains(turn.requests[1].text, "`git diff HEAD` for races")
  end,
}
