-- Brings a scope's running rows into line with a composition. Starting up is the first reload.
--
-- A row changes only by a new version whose `apply` has succeeded, so every failure leaves the last good
-- version serving.
local Version = require("kernel.version")
local context = require("kernel.context")
local errors = require("kernel.errors")
local events = require("kernel.events")
local json = require("dsh.json")
local modules = require("kernel.modules")
local plugins = require("kernel.plugins")
local registry = require("kernel.registry")
local waiting = require("kernel.waiting")

local LOAD_MS = 10000

---@class kernel.Row: kernel.Owner
---@field scope kernel.Scope
---@field position integer
---@field spec dsh.Row The stand-in row of a private scope has none.
---@field kept table<string, kernel.Kept>
---@field versions integer How many have yet to be disposed of.
---@field tried? dsh.Row The spec at the last attempt to load.
---@field module? kernel.Module The file at the last attempt to load.
---@field plugin? kernel.Plugin The newest that loaded.
---@field active? kernel.Version
---@field started? integer Its place among all activations.
---@field error? string
---@field waiting? string

---@class kernel.Scope
---@field parent? kernel.Scope
---@field depth integer
---@field preset? string
---@field masked table<string, boolean> Ids of outer rows that are hidden here.
---@field rows table<string, kernel.Row>
---@field order kernel.Row[]
---@field settled? boolean Whether its rows have been brought up before.

local rows = {}
local activations = 0

---@param scope kernel.Scope
---@param id string
---@return kernel.Row
function rows.new(scope, id)
  ---@type table
  local row = { id = id, scope = scope, position = 0, kept = {}, versions = 0 }
  return row
end

---@param spec dsh.Row
---@return string
local function signature(spec)
  local is_bare = not (spec.inject or spec.isolate or next(spec.config))
  return is_bare and spec.file
    or json.encode({ spec.file, spec.config, spec.inject or false, spec.isolate or false })
end

---Whether two specs would run the same way.
---@param a dsh.Row
---@param b dsh.Row
---@return boolean
function rows.same_spec(a, b)
  return a == b or signature(a) == signature(b)
end

---@param row kernel.Row
---@param err any
local function fail(row, err)
  local message, traceback = errors.blame(err, row.spec.file, not row.scope.settled and row.id or nil)
  row.error = message
  if row.scope.settled then
    local text = message .. (row.active and "\nThe last good version keeps running." or "")
    events.log({ level = "error", plugin = row.id, text = text, traceback = traceback })
    events.emit(events.root, nil, "plugin/failed", { id = row.id, message = message, traceback = traceback })
  elseif traceback and traceback:find("\n") and errors.message(err):find("%.lua:%d") then
    -- A message that names no line of Lua is about the user's input, and a traceback would only bury it.
    row.error = message .. "\n" .. traceback
  end
end

---@param row kernel.Row
local function load(row)
  local module = modules.open(row.spec.file, row.spec.source)
  if module.is_missing and row.active then
    -- The next composition either drops the row or says that its file is gone.
    return
  end
  row.tried, row.module = row.spec, module
  ---@param ... any
  function row.module.print(...)
    events.log({ level = "info", plugin = row.id, text = context.join(...) })
  end
  local loader = Version.new(row)
  local ok, result = loader:run(LOAD_MS, plugins.prepare, row.spec, row.module)
  loader:retire()
  if ok then
    row.plugin, row.error, row.waiting = result, nil, nil
  else
    fail(row, result)
  end
end

---@param row kernel.Row
---@param change "added"|"changed"|"removed"
---@param cause "source"|"services"
local function announce(row, change, cause)
  if row.scope.settled then
    local reload =
      { id = row.id, preset = row.scope.preset, file = row.spec.file, change = change, cause = cause }
    events.emit(events.root, nil, "plugin/reloaded", reload)
  end
end

---@param row kernel.Row
---@param plugin kernel.Plugin
---@param providers table<string, kernel.Entry>
local function apply(row, plugin, providers)
  local version, previous = Version.new(row, plugin), row.active
  version.providers = providers
  local ok, err = version:run(LOAD_MS, plugin.apply, context.new(version), plugin.config)
  if not ok then
    plugin.failed_with = providers
    fail(row, err)
    version:retire()
    return
  end
  activations = activations + 1
  row.active, row.started = version, activations
  if plugin == row.plugin and plugin.module == row.module then
    row.error = nil
  end
  version:activate()
  if row.scope.parent and not row.scope.masked[row.id] then
    row.scope.masked[row.id] = true
    registry.invalidate()
  end
  if previous then
    previous:retire()
  end
  announce(
    row,
    previous and "changed" or "added",
    previous and previous.plugin == plugin and "services" or "source"
  )
end

---@param row kernel.Row
local function stop(row)
  local version = row.active
  if version then
    row.active = nil
    version:retire()
    announce(row, "removed", row.plugin and "services" or "source")
  end
end

---@param row kernel.Row
---@param plugin kernel.Plugin
---@return table<string, kernel.Entry>?
local function providers_of(row, plugin)
  local providers = {}
  for _, name in ipairs(plugin.inject) do
    providers[name] = waiting.provider(row, name)
    if not providers[name] then
      return nil
    end
  end
  return providers
end

---@param a table
---@param b table?
---@return boolean
local function same(a, b)
  for name, entry in pairs(a) do
    if not b or b[name] ~= entry then
      return false
    end
  end
  return b ~= nil
end

---Whether a row's newest version runs, on the providers that it would get now.
---@param row kernel.Row
---@return boolean
local function is_current(row)
  local active = row.active
  if not active or active.plugin ~= row.plugin then
    return false
  end
  for name, entry in pairs(active.providers) do
    if waiting.provider(row, name) ~= entry then
      return false
    end
  end
  return true
end

---Applies the newest version of a row that can run, if that is not the one that is running.
---@param row kernel.Row
---@param visited table<kernel.Row, true>
---@return boolean changed
local function settle(row, visited)
  if visited[row] or not row.plugin then
    return false
  end
  visited[row] = true
  local changed, active = false, row.active
  -- Providers go first, so that a row is applied once however many of them change.
  for _, entry in pairs(active and active.providers or {}) do
    changed = entry.version.scope == row.scope and settle(entry.version.row, visited) or changed
  end
  if is_current(row) then
    return changed
  end
  for _, plugin in ipairs({ row.plugin, active and active.plugin }) do
    local providers = providers_of(row, plugin)
    if providers and active and active.plugin == plugin and same(providers, active.providers) then
      return changed
    elseif providers and not same(providers, plugin.failed_with) then
      apply(row, plugin, providers)
      return true
    end
  end
  if active and not providers_of(row, active.plugin) then
    stop(row)
    return true
  end
  return changed
end

---Settles every row, and says which are left waiting.
---@param scope kernel.Scope
function rows.settle(scope)
  -- Two rows that replace each other's services would go round for ever.
  for _ = 0, 2 * #scope.order do
    local changed, visited = false, {}
    for _, row in ipairs(scope.order) do
      changed = settle(row, visited) or changed
    end
    if not changed then
      return
    end
  end
end

---Starts a row, or a new version of it, outside any composition. A failure changes nothing.
---@param scope kernel.Scope
---@param spec dsh.Row
---@return string? problem
function rows.mount(scope, spec)
  local row = scope.rows[spec.id] or rows.new(scope, spec.id)
  local before = { spec = row.spec, plugin = row.plugin, active = row.active }
  row.spec, row.position = spec, row.active and row.position or activations
  load(row)
  local providers = not row.error and providers_of(row, assert(row.plugin))
  if providers then
    apply(row, assert(row.plugin), providers)
  end
  if row.active == before.active then
    local missing = table.concat(waiting.services(row), ", ")
    row.spec, row.plugin = before.spec or spec, before.plugin
    return row.error or ("%s: no row provides what it injects: %s"):format(spec.file, missing)
  end
  scope.rows[spec.id] = row
end

---@param scope kernel.Scope
---@param id string
---@return boolean was_mounted
function rows.unmount(scope, id)
  local row = scope.rows[id]
  if row then
    scope.rows[id], scope.masked[id] = nil, nil
    stop(row)
    registry.invalidate()
  end
  return row ~= nil
end

---@param scope kernel.Scope
local function report_waiting(scope)
  for _, row in ipairs(scope.order) do
    local reason, misspelt
    if not (row.active and row.active.plugin == row.plugin) then
      reason, misspelt = waiting.explain(row)
    end
    local text = reason ~= row.waiting and reason and ("%s: %s"):format(row.spec.file, reason)
    if text and misspelt then
      fail(row, text)
    elseif text then
      events.log({ level = "warn", plugin = row.id, text = text })
    end
    row.waiting = reason
  end
end

---It never breathes: a step that ran half-way could meet a new service without what its consumers register.
---@param scope kernel.Scope
---@param specs dsh.Row[]
---@param is_stale fun(module: kernel.Module): boolean
function rows.reconcile(scope, specs, is_stale)
  local before, leaving = scope.order, {}
  scope.order = {}
  for position, spec in ipairs(specs) do
    local row = scope.rows[spec.id] or rows.new(scope, spec.id)
    row.spec, row.position = spec, position
    scope.rows[spec.id], scope.order[position] = row, row
  end
  for _, row in ipairs(before) do
    if scope.order[row.position] ~= row or row.spec.disabled then
      scope.rows[row.id] = scope.order[row.position] == row and row or nil
      row.plugin, row.module, row.tried, row.error = nil, nil, nil, nil
      table.insert(leaving, 1, row)
    end
  end
  registry.invalidate()

  for _, row in ipairs(scope.order) do
    if
      not row.spec.disabled
      and (not row.module or not rows.same_spec(row.tried, row.spec) or is_stale(row.module))
    then
      load(row)
    end
  end
  -- Arrivals come before departures, so that a service that moves between rows is never missing.
  rows.settle(scope)
  if leaving[1] then
    for _, row in ipairs(leaving) do
      stop(row)
    end
    rows.settle(scope)
  end
  report_waiting(scope)
  scope.settled = true
end

return rows
