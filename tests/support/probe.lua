-- Lets a test's plugins report to the test, and wait for it, through files in the scratch home.
local task = require("dsh.task")

local home = os.getenv("HOME")
local probe = {}

-- Appends a line to what `Project::notes` reads.
function probe.note(...)
  local words = table.pack(...)
  for index = 1, words.n do
    words[index] = tostring(words[index])
  end
  local file <close> = assert(io.open(home .. "/notes", "a"))
  file:write(table.concat(words, " ") .. "\n")
end

-- Notes "waiting NAME", then waits for `Project::release(NAME)`.
function probe.await(name)
  probe.note("waiting", name)
  while not os.remove(home .. "/release-" .. name) do
    task.sleep(2)
  end
end

-- Registers a tool that takes any arguments.
function probe.tool(ctx, name, execute, options)
  local tool = options or {}
  tool.name, tool.description, tool.execute = name, "A test's tool.", execute
  tool.schema = not tool.parameters and { type = "object" } or nil
  return ctx.tools.register(tool)
end

return probe
