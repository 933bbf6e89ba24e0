-- Notes in $HELD_FILE, in milliseconds, each long gap between the ticks of a 1 ms timer. The time that the thread
-- spent waiting for a core is taken off, so that other load on the machine does not count.
local task = require("dsh.task")

---@return number
local function clock()
  local file <close> = assert(io.open("/proc/thread-self/schedstat"))
  local _, queued = file:read("n", "n")
  return task.now() - queued / 1e6
end

return {
  apply = function(ctx)
    local notes, last = assert(io.open(assert(os.getenv("HELD_FILE")), "a")), clock()
    local function tick()
      local now = clock()
      if now - last > 3 then
        notes:write(now - last, "\n"):flush()
      end
      last = now
    end
    ctx.every(1, tick)
    ctx.effect(function()
      return tick
    end)
  end,
}
