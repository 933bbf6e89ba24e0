-- Writes text from models, tools and files to the standard streams. A terminal would obey the control sequences
-- in it, so they are taken out there. A pipe gets the text exactly.
local app = require("dsh.app")

local show = {}

---@param stream "stdout"|"stderr"
---@return fun(text: string): boolean write False once the reader has gone.
local function writer(stream)
  return function(text)
    return app[stream](app.is_terminal(stream) and require("dsh.terminal").clean(text) or text)
  end
end

show.stdout, show.stderr = writer("stdout"), writer("stderr")

---A listener for the event `log`.
---@param record dsh.LogRecord
function show.log(record)
  local traceback = record.traceback and record.traceback .. "\n" or ""
  show.stderr(("[%s] %s\n%s"):format(record.plugin, record.text, traceback))
end

return show
