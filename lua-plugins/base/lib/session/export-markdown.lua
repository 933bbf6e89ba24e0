-- The Markdown form of an export.

---A fence that no run of backticks in `text` can close.
---@param text string
---@param shortest integer
---@return string
local function fence_for(text, shortest)
  for run in text:gmatch("`+") do
    shortest = math.max(shortest, #run + 1)
  end
  return ("`"):rep(shortest)
end

---@param text string
---@return string
local function plain(text)
  return (text:gsub("[\\`*_<>%[%]#&~|]", "\\%0"))
end

---@type session.Style
return {
  page = function(title, about, body)
    return ("# %s\n\n%s\n\n%s\n"):format(plain(title), plain(about), body)
  end,
  prompt = function(text)
    return "## Prompt\n\n> " .. text:gsub("\n", "\n> ")
  end,
  reply = function(text)
    return text
  end,
  aside = function(heading, ...)
    local parts = { "**" .. plain(heading) .. "**" }
    for _, text in ipairs({ ... }) do
      local fence = fence_for(text, 3)
      parts[#parts + 1] = fence .. "\n" .. text .. "\n" .. fence
    end
    return table.concat(parts, "\n\n")
  end,
  image = function(attachment)
    return ("*Image: %s*"):format(plain(attachment.name or attachment.id))
  end,
}
