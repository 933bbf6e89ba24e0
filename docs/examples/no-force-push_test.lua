---@type dsh.Tests
return {
  ["denies a forced push"] = function(t)
    local result = t.call("bash", { command = "git push origin main --force", description = "Push" })
    t.equal(result.isError, true)
    t.contains(result.text, "Push to a new branch")
  end,

  ["lets other commands run"] = function(t)
    t.contains(t.call("bash", { command = "echo git push; rm -f x", description = "Echo" }).text, "git push")
  end,
}
