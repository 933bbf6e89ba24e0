---@meta dsh.archive

---Gzipped tar archives, of up to 256 MiB unpacked and 20,000 files.
---@class dsh.archive
local archive = {}

---Packs a folder, less hidden files and what its `.gitignore` names. Equal files give equal bytes.
---@param folder string
---@param top string The folder that the files lie in, inside the archive.
---@return string? bytes
---@return dsh.Failure? err
function archive.pack(folder, top) end

---Unpacks into a new folder. A path or link that leaves it is refused; the caller removes what is left.
---@param bytes string
---@param folder string
---@return string? root `folder`, or the archive's only top folder.
---@return dsh.Failure? err
function archive.unpack(bytes, folder) end

return archive
