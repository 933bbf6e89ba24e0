-- Turns what a command returns into styled lines.
local terminal = require("dsh.terminal")
local text = require("repl.text")

---@param output string|dsh.Output
---@param style dsh.Style
---@param columns integer
---@return string[]
return function(output, style, columns)
  if type(output) == "string" then
    return text.lines(output)
  elseif output.format == "markdown" then
    local stream = terminal.markdown(style.markdown)
    return text.append(stream:push(output.text, columns), stream:finish(columns))
  elseif output.format == "diff" then
    return require("repl.diff")(output.text, style)
  end
  local lines = text.lines(output.text)
  return output.format and terminal.highlight(table.concat(lines, "\n"), output.format, style.syntax) or lines
end
