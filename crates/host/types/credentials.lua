---@meta dsh.credentials

---The store behind the `credentials` service, which is what plugins should use.
---@class dsh.credentials
local credentials = {}

---Looks in the process's environment, then `.credentials.yaml`, then `.env`. Gives nothing if none has it.
---@param name string
---@return string? secret
---@return string|dsh.Failure|nil origin Where it came from, or why the files cannot be read.
function credentials.get(name) end

---The names in `.credentials.yaml`.
---@return string[]? names
---@return dsh.Failure? err
function credentials.stored() end

---@param name string
---@param secret string? `nil` removes it.
---@return true? ok
---@return dsh.Failure? err
function credentials.set(name, secret) end

---@param key string
---@return table? record
---@return dsh.Failure? err
function credentials.record(key) end

---@param key string
---@param record table? `nil` removes it.
---@return true? ok
---@return dsh.Failure? err
function credentials.set_record(key, record) end

return credentials
