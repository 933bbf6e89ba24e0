---@type dsh.Tests
return {
  ["counts each call"] = function(t)
    t.call("glob", { pattern = "*" })
    t.call("glob", { pattern = "*.md" })
    t.equal(t.ask("/tally").output, "Calls: 2")
  end,
}
