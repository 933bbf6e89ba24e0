-- Turns whatever was raised into a message with a file and line, and remembers where it was raised.
local native = require("kernel.native")

local errors = {}

---Every file that has been loaded. Lua cuts long paths in messages down to "...tail".
---@type table<string, true>
errors.files = {}

local last_error, last_traceback ---@type any, string?

---A message handler for `xpcall`. An error that is caught and raised again keeps its first traceback.
---@param err any
---@return any
function errors.capture(err)
  if not (rawequal(err, last_error) and last_traceback) then
    last_error, last_traceback = err, not native.cancelled() and debug.traceback(nil, 2) or nil
  end
  return err
end

---@param text string
---@return string
local function restore_paths(text)
  return (
    text:gsub("%.%.%.([^\n:]+%.lua):", function(tail)
      for file in pairs(errors.files) do
        if file:sub(-#tail) == tail then
          return file .. ":"
        end
      end
    end)
  )
end

---@param err any
---@return string
function errors.message(err)
  if type(err) == "table" and type(err.message) == "string" then
    return err.message
  end
  local ok, text = pcall(tostring, err)
  text = ok and text or "an error that cannot be printed"
  if type(err) == "userdata" then
    text = text:gsub("\nstack traceback:.*", ""):gsub("^runtime error: ", "")
  end
  if text:find("attempt to yield across a C-call boundary", 1, true) then
    text = text
      .. " (a callback of table.sort, string.gsub or request:encode cannot wait: wait before the call)"
  end
  return restore_paths(text)
end

---The plugins' own frames at the point where `err` was raised, if it was the last error caught.
---@param err any
---@return string?
function errors.traceback(err)
  if not (rawequal(err, last_error) and last_traceback) then
    return nil
  end
  local frames = {}
  for frame in restore_paths(last_traceback):gmatch("\n\t([^\n]+%.lua:%d+:[^\n]*)") do
    frames[#frames + 1] = not frame:find("^<kernel>") and "  " .. frame or nil
  end
  last_traceback = nil
  return frames[1] and table.concat(frames, "\n")
end

local HANDLES = { agent = true, turn = true, step = true, session = true, call = true }

---Whether the file makes a table of this name itself, which is then no handle.
---@param source string
---@param name string
---@return boolean
local function is_own_table(source, name)
  local value = source:match("local%s+" .. name .. "%s*=%s*([{%w_]+)") or ""
  return value:sub(1, 1) == "{" or value == "require" or value == "setmetatable"
end

---A call with the wrong one of dot and colon shifts its arguments, and the error then blames one of those.
---@param message string
---@param file string
---@return string
local function punctuation_hint(message, file)
  local number = tonumber(message:match(file:gsub("%p", "%%%0") .. ":(%d+):"))
  local source = number and native.text((native.read(file))) or ""
  local lines, line = source:gmatch("([^\n]*)\n?"), ""
  for _ = 1, number or 0 do
    line = lines() or ""
  end
  -- Strings and comments call nothing.
  line = line:gsub("([\"']).-%1", ""):gsub("%-%-.*", "")
  local service, method = line:match("%f[%w_]ctx%.([%w_]+):([%w_]+)%s*[({]")
  if service and service ~= "agent" and service ~= "id" then
    return (" (a service is called with a dot: ctx.%s.%s)"):format(service, method)
  end
  for handle, name in line:gmatch("([%w_]+)%.([%w_]+)%(") do
    if HANDLES[handle] and not (is_own_table(source, handle) or native.ability("app").is_built_in(file)) then
      return (" (a handle is called with a colon: %s:%s)"):format(handle, name)
    end
  end
  return ""
end

---Describes a plugin's error so that it points into the plugin's own file. A built-in's error that names no line
---of Lua is about the user's input, so it gets no such place.
---@param err any
---@param file string?
---@param name? string What stands for the place then.
---@return string message
---@return string? traceback
function errors.blame(err, file, name)
  local message, traceback = errors.message(err), errors.traceback(err)
  -- What lies below the plugin's outermost frame is only how the harness came to call it.
  local _, outermost = (traceback or ""):find("^.*" .. (file or "\0"):gsub("%p", "%%%0") .. ":[^\n]*")
  traceback = traceback and traceback:sub(1, outermost)
  if file and not message:find(file, 1, true) then
    local _, after = (traceback or ""):find(file .. ":", 1, true)
    local line = after and traceback and traceback:match("^%d+", after + 1)
    local place = line and file .. ":" .. line ---@type string?
    if place and not message:find("%.lua:%d") and native.ability("app").is_built_in(file) then
      place = name
    end
    message = place and place .. ": " .. message or message
  end
  return file and message .. punctuation_hint(message, file) or message, traceback
end

return errors
