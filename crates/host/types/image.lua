---@meta dsh.image

--- Images, as bytes. To show one to a model, use the service `attachments`.
---@class dsh.image
local image = {}

---@class dsh.FittedImage
---@field bytes string
---@field media_type string
---@field width integer
---@field height integer
---@field original_width integer
---@field original_height integer

--- Decodes a PNG, JPEG, WebP or GIF of up to 50 MiB and 64 million pixels, whatever it is called, and
--- scales and re-encodes it if it is past a limit. Anything else fails with `INVALID_IMAGE`.
---@param bytes string
---@param limits { max_side: integer, max_bytes: integer }
---@return dsh.FittedImage? image
---@return dsh.Failure? err
function image.fit(bytes, limits) end

return image
