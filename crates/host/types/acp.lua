---@meta dsh.acp

---The types of the Agent Client Protocol, from its official crate.
---@class dsh.acp
---@field version integer The version of the protocol.
local acp = {}

---A message's params or result as the protocol reads them: with defaults, and without nulls or unknown keys.
---Those of an extension method come back as they are.
---@param method string
---@param part "params"|"result"
---@param value any
---@return any conformed
---@return dsh.Failure? err `INVALID_PARAMS`.
function acp.conform(method, part, value) end

return acp
