-- A conversation as one document. It has every message of the log, those that compaction hid included.
local format = require("session.format")
local json = require("dsh.json")
local log = require("dsh.log")
local logs = require("dsh.logs")

---How a format writes each part of a conversation.
---@class session.Style
---@field page fun(title: string, about: string): string, string? What goes before the parts, and after them.
---@field prompt fun(text: string): string
---@field reply fun(text: string): string
---@field aside fun(heading: string, ...: string): string Verbatim text, folded away where the format can.
---@field image fun(attachment: table, attachments?: dsh.Attachments): string

local TYPES = { "user/message", "assistant/message", "tool/result", "turn/end", "session/title" }

---@param arguments string
---@return string
local function readable(arguments)
  local value = json.decode(arguments)
  return value and json.encode(value, { pretty = true }) or arguments
end

---@param path string
---@param name "markdown"|"html"
---@param attachments dsh.Attachments?
---@return string
return function(path, name, attachments)
  local style = require("session.export-" .. name) ---@type session.Style
  local parts, calls, title = {}, {}, nil

  ---@param content dsh.Block[]
  ---@param write_text fun(text: string): string?
  local function add(content, write_text)
    for _, block in ipairs(content) do
      if block.type == "tool-call" then
        calls[block.id] = block
      elseif block.type == "tool-result" then
        local call = calls[block.toolCallId]
        local heading = ("%s %s"):format(call.name, format.line(call.arguments, 80))
        parts[#parts + 1] = style.aside(heading, readable(call.arguments), format.text({ block }))
        add(block.content, function() end)
      elseif block.type == "image" then
        parts[#parts + 1] = style.image(block.attachment, attachments)
      elseif block.text:find("%S") then
        parts[#parts + 1] = block.type == "reasoning" and style.aside("Reasoning", block.text)
          or write_text(block.text)
      end
    end
  end

  for event in log.events(path, { types = TYPES }) do
    local data = event.data
    if event.type == "session/title" then
      title = format.line(data.title, 200)
    elseif event.type == "turn/end" then
      local reason = data.reason
      local details = reason.error and { reason.error.message } or {}
      parts[#parts + 1] = reason.kind ~= "completed"
          and style.aside("Turn ended: " .. reason.kind, table.unpack(details))
        or nil
    elseif event.type == "user/message" then
      add(data.content, data.source.kind == "user" and style.prompt or function(text)
        return style.aside("Context: " .. tostring(data.source.context or data.source.kind), text)
      end)
    elseif event.surfaceOp == "append" then
      add(data.message.content, style.reply)
    end
  end
  local session = assert(logs.summarize(path))
  local about = ("Session %s, begun %s"):format(
    session.id,
    format.time(session.createdAt or session.updatedAt)
  )
  -- The document can be tens of megabytes, so it is joined once and never copied.
  local head, foot = style.page(title or session.title or session.id, about)
  table.insert(parts, 1, head)
  parts[#parts + 1] = foot
  parts[#parts] = parts[#parts] .. "\n"
  return table.concat(parts, "\n\n")
end
