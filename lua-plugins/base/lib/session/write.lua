-- Saves an export.
local fs = require("dsh.fs")
local task = require("dsh.task")

local write = {}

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
