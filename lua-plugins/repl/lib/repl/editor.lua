-- Opens the user's own editor.
local fs = require("dsh.fs")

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
function editor.edit_line(terminal)
  local folder = assert(fs.temp_dir("dsh-message"))
  local _ <close> = setmetatable({}, {
    __close = function()
      require("dsh.task").shield(fs.remove, folder, { recursive = true })
    end,
  })
  local path = fs.join(folder, "message.md")
  assert(fs.write(path, (terminal:line())))
  editor.edit(terminal, path)
  local edited = assert(fs.read(path)):gsub("^\u{feff}", "")
  terminal:replace(table.concat(require("repl.text").lines(edited), "\n"))
end

return editor
