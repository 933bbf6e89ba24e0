---@meta dsh.hash

---Digests and unique ids.
---@class dsh.hash
local hash = {}

---@param bytes string
---@return string hex
function hash.sha256(bytes) end

---A version 7 UUID: later ones sort after earlier ones.
---@return string
function hash.uuid() end

return hash
