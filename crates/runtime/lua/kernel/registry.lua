-- Named tables of things that rows register: listeners, services, tools, commands.
--
-- An entry is visible only while the version that made it is active. That one rule is the staging of a
-- reload: flipping two versions' states swaps everything they registered at once.
local registry = {}

---@class kernel.Entry
---@field key? string Listeners have none.
---@field value any
---@field order number
---@field serial? integer
---@field version kernel.Version

---@class kernel.View
---@field entries kernel.Entry[] Those with no key, in dispatch order.
---@field by_key table<string, kernel.Entry>
---@field values? any[]

---@class kernel.Shelf
---@field entries table<kernel.Entry, true>
---@field views? table<kernel.Scope, kernel.View>

---@type table<string, kernel.Shelf>
local shelves = {}
local serial = 0
local WEAK_KEYS = { __mode = "k" }
---@type kernel.View
local EMPTY = { entries = {}, by_key = {}, values = {} }

---@param name string
---@param entry kernel.Entry
---@return fun() remove
function registry.add(name, entry)
  local shelf = shelves[name] or { entries = {} }
  serial = serial + 1
  entry.serial = serial
  shelves[name], shelf.entries[entry], shelf.views = shelf, true, nil
  entry.version.shelves[shelf] = true
  return function()
    shelf.entries[entry], shelf.views = nil, nil
  end
end

---Drops the cached views that `version` has a part in, or all of them.
---@param version? kernel.Version
function registry.invalidate(version)
  for key, value in pairs(version and version.shelves or shelves) do
    (version and key or value).views = nil
  end
end

---@param version kernel.Version
---@param scope kernel.Scope?
---@return boolean
local function reaches(version, scope)
  while scope and scope ~= version.scope do
    if scope.masked[version.id] then
      return false
    end
    scope = scope.parent
  end
  return scope ~= nil
end

---@param a kernel.Entry
---@param b kernel.Entry
---@return boolean
local function earlier(a, b)
  local first, second = a.version, b.version
  if a.order ~= b.order then
    return a.order < b.order
  elseif first.scope.depth ~= second.scope.depth then
    return first.scope.depth < second.scope.depth
  elseif first.row.position ~= second.row.position then
    return first.row.position < second.row.position
  end
  return a.serial < b.serial
end

---@param shelf kernel.Shelf
---@param scope kernel.Scope
---@param staged kernel.Version? A version that is still loading sees its own entries in place of its row's.
---@return kernel.View
local function build(shelf, scope, staged)
  local entries, by_key = {}, {}
  for entry in pairs(shelf.entries) do
    local version = entry.version
    local live = version.state == "active" and not (staged and staged.row == version.row)
    if (live or version == staged) and reaches(version, scope) then
      local key = entry.key
      if not key then
        entries[#entries + 1] = entry
      elseif not by_key[key] or earlier(by_key[key], entry) then
        by_key[key] = entry
      end
    end
  end
  table.sort(entries, earlier)
  return { entries = entries, by_key = by_key }
end

---What can be seen from `scope`. Of two entries with one key, the nearer scope wins, then the later row.
---@param name string
---@param scope kernel.Scope
---@param viewer? kernel.Version
---@return kernel.View
function registry.view(name, scope, viewer)
  local shelf = shelves[name]
  if not shelf then
    return EMPTY
  elseif viewer and viewer.state == "loading" and (viewer.shelves[shelf] or viewer.row.active) then
    return build(shelf, scope, viewer)
  end
  local views = shelf.views or setmetatable({}, WEAK_KEYS)
  local view = views[scope] or build(shelf, scope)
  shelf.views, views[scope] = views, view
  return view
end

---The winning values, sorted by key. The same table comes back until something changes.
---@param view kernel.View
---@return any[]
function registry.values(view)
  if not view.values then
    local values = {}
    for key in pairs(view.by_key) do
      values[#values + 1] = key
    end
    table.sort(values)
    for index, key in ipairs(values) do
      values[index] = view.by_key[key].value
    end
    view.values = values
  end
  return view.values
end

return registry
