-- Parses a SKILL.md: YAML front matter, then the instructions.
local config = require("dsh.config")

local LONGEST_DESCRIPTION = 1536

---Skills in the wild write `description: Use when: ...`, which other harnesses accept and YAML does not.
---@param front string
---@return string
local function quote_plain_text(front)
  return (
    front:gsub("\n([%w_-]+):[ \t]+([^\n\"'|>][^\n]*)", function(key, value)
      local is_text = key == "description"
        or key == "whenToUse"
        or key == "when_to_use"
        or key == "argument-hint"
      return is_text and ("\n%s: >-\n  %s"):format(key, value) or nil
    end)
  )
end

---@param value any
---@return string?
local function one_line(value)
  return type(value) == "string" and value:gsub("%s+", " "):match("%S.*%S") or nil
end

---Skills in the wild also write "true" in quotes, and YAML 1.1's yes and no.
---@param value any
---@return boolean?
local function switch(value)
  return ({ ["true"] = true, yes = true, ["false"] = false, no = false })[tostring(value):lower()]
end

---@param text string
---@param path string
---@param default_name string
---@return dsh.Skill? skill
---@return string? problem
return function(text, path, default_name)
  local front, body = (text:gsub("\r", "\n") .. "\n"):match("^%s*%-%-%-[ \t]*(\n.-)\n%-%-%-[ \t]*\n%s*(.*)$")
  if not front then
    return nil, path .. ":1: it must begin with front matter between two lines of ---"
  end
  local fields, err = config.parse_yaml(front, path)
  fields = fields or config.parse_yaml(quote_plain_text(front), path)
  if type(fields) ~= "table" then
    return nil, tostring(err or path .. ":2: the front matter needs a name and a description")
  end

  local name, description =
    type(fields.name) == "string" and fields.name or default_name, one_line(fields.description)
  name = name:find("^%a[%w_:-]*$") and name or default_name
  if #name > 64 or not name:find("^%w[%w_:-]*$") then
    return nil, ('%s:2: "%s" is no name for a skill; use letters, digits and dashes'):format(path, name)
  elseif not description then
    return nil,
      path .. ":2: the front matter needs a description, which is how the model knows when to use it"
  end
  local when = one_line(fields.whenToUse or fields.when_to_use)
  local whole = when and description .. " " .. when or description
  return {
    name = name,
    description = #whole > LONGEST_DESCRIPTION and require("session.format").head(whole, LONGEST_DESCRIPTION)
      or whole,
    body = body:match("^.*%S") or "",
    for_model = switch(fields["disable-model-invocation"]) ~= true,
    for_user = switch(fields["user-invocable"]) ~= false,
  }
end
