---@meta dsh.workspace

---The model's access to files. Each function takes the sandbox from `ctx.sandbox.of(agent, call)`, and paths
---that are absolute or relative to its workspace. All may wait, and stop on a cancel.
---@class dsh.workspace
local workspace = {}

---@class dsh.Diff
---@field text string Unified hunks, with no file header.
---@field added integer Lines, in the whole change even if `text` is truncated.
---@field removed integer
---@field truncated boolean

---@class dsh.Window
---@field offset integer The first line, from 1.
---@field limit integer
---@field max_line_chars integer
---@field max_bytes integer Counts each line with room for its number.

---@class dsh.Page
---@field path string Absolute, with links resolved.
---@field offset integer
---@field lines string[] UTF-8, without line ends.
---@field cut { line: integer, bytes: integer }[] Lines that were shortened, with their whole length.
---@field more boolean Whether lines follow.
---@field totalLines? integer Missing, like `version`, if the file is over 256 MB and `more` is true.
---@field version? string Names the content of the whole file.

---@class dsh.ChangeOptions
---@field version? string|false The version that an existing file must have; false if none may exist.
---@field dry_run? boolean Works out the result and writes nothing.
---@field max_diff_bytes? integer 16 KB by default.

---@class dsh.Changed
---@field path string Absolute, with links resolved.
---@field operation "create"|"update"
---@field version string
---@field replacements integer
---@field diff? dsh.Diff Missing for binary content.

---@class dsh.Match
---@field path string Relative if it is inside the workspace.
---@field line integer
---@field text string
---@field fromByte? integer Of a long line, `text` is the part from this byte, around the first match.
---@field lineBytes? integer The length of such a line.

---@class dsh.Matches
---@field matches dsh.Match[] In path order.
---@field more boolean Whether matches follow.
---@field skipped string[] Why each file that could not be searched was skipped.

---Some lines of a text file of any size.
---@param sandbox dsh.Sandbox
---@param path string
---@param window dsh.Window
---@return dsh.Page? page
---@return dsh.Failure? err
function workspace.read(sandbox, path, window) end

---The bytes of a regular file. A larger one than `max_bytes` fails with `FS_TOO_LARGE`.
---@param sandbox dsh.Sandbox
---@param path string
---@param max_bytes integer
---@return string? bytes
---@return dsh.Failure? err
function workspace.read_bytes(sandbox, path, max_bytes) end

---Creates a file and its folders, or replaces its text. An existing file keeps its encoding and CRLF line ends.
---@param sandbox dsh.Sandbox
---@param path string
---@param text string
---@param options? dsh.ChangeOptions
---@return dsh.Changed? changed
---@return dsh.Failure? err
function workspace.write(sandbox, path, text, options) end

---Replaces literal text, as `read` shows it. Unless `all` is set, it must occur exactly once.
---@param sandbox dsh.Sandbox
---@param path string
---@param edit { old: string, new: string, all?: boolean }
---@param options? dsh.ChangeOptions
---@return dsh.Changed? changed
---@return dsh.Failure? err
function workspace.edit(sandbox, path, edit, options) end

---Files by name, newest first. Ignored files are left out.
---@param sandbox dsh.Sandbox
---@param query { pattern: string, path?: string, limit: integer }
---@return { paths: string[], total: integer }? files
---@return dsh.Failure? err
function workspace.glob(sandbox, query) end

---Lines by regular expression. Ignored and binary files are left out.
---@param sandbox dsh.Sandbox
---@param query { pattern: string, path?: string, include?: string, limit: integer, max_line_bytes: integer }
---@return dsh.Matches? found
---@return dsh.Failure? err
function workspace.grep(sandbox, query) end

---Compares two texts line by line.
---@param old string
---@param new string
---@param max_bytes? integer
---@return dsh.Diff
function workspace.diff(old, new, max_bytes) end

return workspace
