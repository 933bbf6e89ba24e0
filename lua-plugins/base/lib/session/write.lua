-- Saves an export.
local fs = require("dsh.fs")
local task = require("dsh.task")

local write = {}

---@param name string?
---@return "markdown"|"html"
function write.format_of(name)
  return name and name:lower():find("%.html?$") and "html" or "markdown"
end

---Raises rather than replace a file. One that fails or is cancelled leaves nothing behind.
---@param history dsh.History
---@param log string
---@param format "markdown"|"html"
---@param name string
---@param base string?
---@return string path
function write.new_file(history, log, format, name, base)
  local path = fs.absolute(name, base)
  if fs.exists(path) then
    error(task.failure("FS_EXISTS", ("%s exists; choose another name, or remove it"):format(path)), 0)
  end
  assert(fs.write(path, "", { private = true }))
  local ok, err = pcall(history.export, log, format, function(piece)
    assert(fs.write(path, piece, { append = true }))
  end)
  if not ok then
    task.shield(fs.remove, path)
    error(err, 0)
  end
  return path
end

return write
