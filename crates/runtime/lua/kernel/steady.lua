-- Composes without being fooled by a save in progress.
--
-- The watcher waits for a save to end, but one can begin while an earlier reload runs. A file that is briefly
-- missing or empty would then take its rows, their kept state and its rules with it.
local native = require("kernel.native")
local rows = require("kernel.rows")

---The files behind the running rows that `composition` would change or remove.
---@param scope kernel.Scope
---@param composition dsh.Composition
---@return table<string, true>
local function at_stake(scope, composition)
  local coming, files = {}, {}
  for _, spec in ipairs(composition.rows) do
    coming[spec.id] = spec
  end
  for _, row in ipairs(scope.order) do
    local old, new = row.spec, coming[row.id]
    if not new or new.disabled ~= old.disabled or not rows.same_spec(old, new) then
      files[old.file], files[old.origin] = true, true
      for _, sources in ipairs({ old.patched_by or {}, old.config_origins or {} }) do
        for _, source in pairs(sources) do
          files[source:gsub(":%d+$", "")] = true
        end
      end
    end
  end
  return files
end

---@param scope kernel.Scope
---@param preset string?
---@return dsh.Composition?
---@return dsh.Failure?
return function(scope, preset)
  local composition, failure = native.compose(preset)
  local files = composition and scope.settled and at_stake(scope, composition) or {}
  if not next(files) then
    return composition, failure
  end
  for file in pairs(files) do
    local grace = native.grace_ms(file)
    if grace then
      native.pause(nil, grace)
    end
  end
  -- Even after no wait, since the file may have come back just now.
  return native.compose(preset)
end
