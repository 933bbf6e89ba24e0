---@meta dsh.watch

---Notices saves to files, however the editor makes them.
---@class dsh.watch
local watch = {}

---@class dsh.Watcher
local Watcher = {}

---@return dsh.Watcher
function watch.new() end

---Replaces the watched set. A path may be missing or a link; a folder stands for its direct children.
---@param paths string[] Absolute paths.
---@param age_ms? number How long ago they were read: a new path that changed since counts as saved.
function Watcher:watch(paths, age_ms) end

---Waits until a save has finished. It may also return when nothing has changed.
function Watcher:wait() end

function Watcher:close() end

return watch
