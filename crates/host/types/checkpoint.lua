---@meta dsh.checkpoint

---Checkpoints of a workspace, kept in a `store`: a folder outside it that holds a bare git repository. Most
---plugins want the `rewind` service instead.
---@class dsh.checkpoint
local checkpoint = {}

---What happened between two checkpoints. With no `after`, it was cut off, and all that followed conflicts.
---@alias dsh.Span { before: string, after?: string }

---Takes back the spans (oldest first) and nothing else. `now` is a checkpoint of the present.
---@alias dsh.Reversal { spans: dsh.Span[], now: string }

---How a file differs now from what it would go back to.
---@class dsh.FileChange
---@field path string Relative to the workspace.
---@field status "added"|"changed"|"deleted"
---@field conflict boolean Going back would drop somebody else's change, or the only copy of a moved file.
---@field diff? dsh.Diff

---@class dsh.ReversalPlan
---@field files dsh.FileChange[]
---@field uncovered string[] Paths that changed but have no copy. They are left alone.

---@class dsh.Restored
---@field restored string[]
---@field kept string[] Conflicts that were left as they are.
---@field failed string[] Why each path that could not go back did not.

---Records the sandbox's workspace, but for what is ignored, unreadable or over `max_file_bytes`.
---@param sandbox dsh.Sandbox
---@param store string
---@param limits { max_files: integer, max_bytes: integer, max_file_bytes: integer }
---@return string? id Equal for equal trees.
---@return dsh.Failure? err `CHECKPOINT_TOO_LARGE` past a limit.
function checkpoint.take(sandbox, store, limits) end

---@param sandbox dsh.Sandbox
---@param store string
---@param reversal dsh.Reversal
---@param max_diff_bytes? integer For all files together. Without it there are no diffs.
---@return dsh.ReversalPlan? plan
---@return dsh.Failure? err `CHECKPOINT_MISSING` once a checkpoint has been pruned.
function checkpoint.plan(sandbox, store, reversal, max_diff_bytes) end

---Changes the files. One that no longer matches `reversal.now` is left alone.
---@param sandbox dsh.Sandbox
---@param store string
---@param reversal dsh.Reversal
---@param overwrite? boolean Whether conflicts go back too.
---@return dsh.Restored? report
---@return dsh.Failure? err
function checkpoint.restore(sandbox, store, reversal, overwrite) end

---Drops the oldest checkpoints of each store in the folder `root`. Cheap when no store is due.
---@param root string
---@param retention { days: number, max_bytes: integer }
---@return true? ok
---@return dsh.Failure? err
function checkpoint.prune(root, retention) end

return checkpoint
