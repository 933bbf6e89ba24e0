-- Puts text from a log on a stream or in a file, safely.
local app = require("dsh.app")
local fs = require("dsh.fs")
local task = require("dsh.task")

local write = {}

for _, stream in ipairs({ "stdout", "stderr" }) do
  -- A terminal would obey control sequences in a model's text. A pipe gets the text exactly.
  write[stream] = function(text)
    return app[stream](app.is_terminal(stream) and require("dsh.terminal").clean(text) or text)
  end
end

---@param name string?
---@return "markdown"|"html"
function write.format_of(name)
  return name and name:lower():find("%.html?$") and "html" or "markdown"
end

---Raises rather than replace a file.
---@param name string
---@param text string
---@param base string?
---@return string path
function write.new_file(name, text, base)
  local path = fs.absolute(name, base)
  if fs.exists(path) then
    error(task.failure("FS_EXISTS", ("%s exists; choose another name, or remove it"):format(path)), 0)
  end
  assert(fs.write(path, text, { private = true }))
  return path
end

return write
