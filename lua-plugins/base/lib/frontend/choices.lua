-- The options of a question or a menu.
local terminal = require("dsh.terminal")

local list = {}

---@param options (string|dsh.Choice)[]
---@return dsh.Choice[]
function list.choices(options)
  local choices = {}
  for index, option in ipairs(options) do
    choices[index] = type(option) == "table" and option or { label = tostring(option) }
  end
  return choices
end

---@param choices dsh.Choice[]
---@param query string
---@return dsh.Choice[] matches Best first.
function list.filter(choices, query)
  local labels, matches = {}, {}
  for index, choice in ipairs(choices) do
    labels[index] = choice.label
  end
  for place, index in ipairs(terminal.rank(query, labels)) do
    matches[place] = choices[index]
  end
  return matches
end

---What picking a choice gives.
---@param choice dsh.Choice?
---@return any
function list.value(choice)
  if choice and choice.value ~= nil then
    return choice.value
  end
  return choice and choice.label
end

return list
