-- Opens the user's own editor.
local fs = require("dsh.fs")
local task = require("dsh.task")

local editor = {}

---@param terminal dsh.Terminal
---@param path string
function editor.edit(terminal, path)
  -- The variable may hold arguments, as in `code --wait`, so a shell expands it.
  local code, err = terminal:run("sh", { "-c", 'eval "exec ${VISUAL:-${EDITOR:-vi}}" \'"$1"\'', "sh", path })
  if code ~= 0 then
    error(
      err or ("The editor exited with code %d. Set $VISUAL or $EDITOR to choose another."):format(code),
      0
    )
  end
end

---@param terminal dsh.Terminal
---@return string? problem
function editor.edit_line(terminal)
  local folder = assert(fs.temp_dir("dsh-message"))
  local path, kept = fs.join(folder, "message.md"), false
  local _ <close> = task.defer(function()
    if not kept then
      task.shield(fs.remove, folder, { recursive = true })
    end
  end)
  assert(fs.write(path, (terminal:line())))
  editor.edit(terminal, path)
  local edited = fs.text(assert(fs.read(path))) or error("What was saved is not text.", 0)
  local fits, err = terminal:replace(table.concat(require("repl.text").lines(edited), "\n"))
  kept = not fits
  return kept and ("%s. Your text is kept; name it as @%s"):format(err, path) or nil
end

return editor
