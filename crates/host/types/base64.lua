---@meta dsh.base64

---Bytes as text, and back.
---@class dsh.base64
local base64 = {}

---@param bytes string
---@return string
function base64.encode(bytes) end

---@param text string In lines or not, padded or not.
---@return string? bytes Nothing if the text is not base64.
function base64.decode(text) end

return base64
