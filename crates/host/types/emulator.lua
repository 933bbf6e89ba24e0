---@meta dsh.emulator

---A terminal emulator: turns the output of a process on a terminal into the text that a person would see.
---@class dsh.emulator
local emulator = {}

---Its history holds `scrollback` lines or 2 MB, whichever is less.
---@param options { rows: integer, columns: integer, scrollback: integer }
---@return dsh.Emulator
function emulator.new(options) end

---@class dsh.Emulator
---@field row integer The cursor's, from 1.
---@field column integer
---@field full_screen boolean Whether a program has switched to the alternate screen.
---@field takes_paste boolean Whether it has asked for bracketed paste.
---@field application_cursor boolean Whether it expects arrow keys as `ESC O A` and not `ESC [ A`.
---@field marks integer How often a shell has marked a prompt or the start of a command (OSC 133).
---@field at_prompt boolean Whether the last mark was a prompt.
---@field status? integer The exit status that the last mark gave.
local Emulator = {}

---@param bytes string
---@return string answers To the program's questions, such as where the cursor is. Write them to it.
function Emulator:feed(bytes) end

---The lines from the first that is new or changed since the last take. A full screen comes whole.
---@return string[] lines
---@return integer lost How many more came before them, which history no longer holds.
function Emulator:take() end

---The history, then the screen. Lines that only wrapped are whole again.
---@return string[]
function Emulator:lines() end

return emulator
