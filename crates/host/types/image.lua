---@meta dsh.image

--- Images, as bytes. To show one to a model, use the service `attachments`.
---@class dsh.image
local image = {}

---@class dsh.FittedImage
---@field id string The SHA-256 of `bytes`, in hexadecimal.
---@field bytes string
---@field media_type string
---@field width integer
---@field height integer
---@field original_width integer
---@field original_height integer

--- Decodes a PNG, JPEG, WebP or GIF of up to 64 million pixels, whatever it is called, and scales and
--- re-encodes it if it is past a limit. Anything else fails with `INVALID_IMAGE`.
---@param bytes string
---@param limits { max_side: integer, max_bytes: integer }
---@return dsh.FittedImage? image
---@return dsh.Failure? err
function image.fit(bytes, limits) end

---@param bytes string
---@return string
function image.base64(bytes) end

---@param text string
---@return string? bytes Nothing if the text is not base64.
function image.from_base64(text) end

return image
