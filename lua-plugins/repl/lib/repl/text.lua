-- Small pieces of text formatting that the REPL's rows share.
local terminal = require("dsh.terminal")

local text = {}

---Untrusted text as clean lines, without the blank ones at its end.
---@param raw string
---@return string[]
function text.lines(raw)
  local lines = {}
  for line in (terminal.clean(raw) .. "\n"):gmatch("([^\n]*)\n") do
    lines[#lines + 1] = line
  end
  while lines[1] and not lines[#lines]:find("%S") do
    lines[#lines] = nil
  end
  return lines
end

---The start of untrusted text, clean and on one line.
---@param raw any
---@return string
function text.brief(raw)
  return (terminal.clean(tostring(raw):sub(1, 1000)):gsub("%s+", " "):gsub("^ ", ""):gsub(" $", ""))
end

---Wraps styled text beside a mark, such as a bullet.
---@param mark string
---@param body string
---@param columns integer
---@return string[]
function text.hang(mark, body, columns)
  local margin = (" "):rep(terminal.width(mark))
  local rows = terminal.wrap(body, columns - #margin)
  for index, row in ipairs(rows) do
    rows[index] = (index == 1 and mark or margin) .. row
  end
  return rows
end

---@generic T
---@param list T[]
---@param more T[]
---@return T[] list
function text.append(list, more)
  return table.move(more, 1, #more, #list + 1, list)
end

---Pads styled text on the right.
---@param styled string
---@param columns integer
---@return string
function text.pad(styled, columns)
  return styled .. (" "):rep(columns - terminal.width(styled))
end

---@param count integer
---@param noun string
---@return string
function text.count(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

---@param ms number
---@return string
function text.duration(ms)
  local seconds = math.floor(ms / 1000)
  return seconds < 60 and seconds .. "s" or ("%dm %02ds"):format(seconds // 60, seconds % 60)
end

---Such as `950`, `12k` or `1.5M`.
---@param number number
---@return string
function text.amount(number)
  if number < 1000 then
    return tostring(math.floor(number))
  end
  local scaled, unit = number / 1e3, "k"
  if scaled >= 999.5 then
    scaled, unit = number / 1e6, "M"
  end
  return (scaled < 10 and "%.1f" or "%.0f"):format(scaled):gsub("%.0$", "") .. unit
end

---The text blocks of a message or a tool's result.
---@param blocks table[]
---@return string
function text.of(blocks)
  local parts = {}
  for _, block in ipairs(blocks) do
    parts[#parts + 1] = block.type == "text" and block.text or block.type == "image" and "[image]" or nil
  end
  return table.concat(parts, "\n")
end

text.from_home = require("session.format").from_home

return text
