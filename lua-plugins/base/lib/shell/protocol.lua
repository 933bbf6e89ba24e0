-- Talks to a bash that stays alive. Commands go to its input, and its standard error carries a report after each.
--
-- It is interactive, though on no terminal, because only then does bash survive a syntax error or an unset
-- variable, and answer an interrupt by dropping the whole command.
local task = require("dsh.task")

local POLL_MS, PROGRESS_BYTES, MAX_STATE_BYTES = 100, 4096, 4 << 20

---@class shell.Report
---@field status integer
---@field cwd string
---@field state? string Options, variables and functions, as code. Missing if it is too large.

local protocol = {
  LAUNCH = 'exec "$BASH" --noprofile --norc --noediting +H +o history -i 119>&2 2>/dev/null',
  -- `set -e` lasts for one command, or the next failing grep would end the shell.
  SETUP = [[
    unset HISTFILE
    __dsh_report() {
      local __dsh_status=$?
      set +e
      { builtin printf '%s\0%s\0' $__dsh_status "${PWD-}"
        builtin shopt -p; builtin declare -p; builtin declare -f; builtin printf '\0'; } >&119
      return $__dsh_status
    }
  ]],
}

---Variables that bash sets by itself. Assigning to some would abort a restore.
local OWN = {}
for name in
  ([[_ BASHOPTS BASHPID DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID FUNCNAME GROUPS HISTCMD LINENO PIPESTATUS PPID
  PWD RANDOM SECONDS SHELLOPTS SRANDOM UID __dsh_status]]):gmatch("%S+")
do
  OWN[name] = true
end

---A command that brings a new shell to where a report was made.
---@param report shell.Report
---@return string
function protocol.restore(report)
  local state = (report.state or ""):gsub("\ndeclare %-%S+ ([%w_]+)[^\n]*", function(name)
    return (OWN[name] or name:find("^BASH_") and name ~= "BASH_ALIASES" and name ~= "BASH_ENV") and "" or nil
  end)
  return ("builtin cd -- '%s'\n%s"):format(report.cwd:gsub("'", [['\'']]), state)
end

---@param character string
---@return string
local function escape(character)
  return ("\\x%02x"):format(character:byte())
end

---Waits for the report of the command that was last sent.
---@param process dsh.Process
---@param heard { fields: string[], pieces: string[], bytes: integer } The report so far.
---@param ms number
---@param on_output? fun(text: string)
---@return shell.Report? report Nil if the time is up, or the shell has gone.
local function listen(process, heard, ms, on_output)
  local deadline, fields = task.now() + ms, heard.fields
  while #fields < 3 do
    local bytes, silent = process:read("stderr", math.min(POLL_MS, deadline - task.now()))
    for piece, ending in (bytes or ""):gmatch("([^\0]*)(\0?)") do
      heard.bytes = heard.bytes + #piece
      heard.pieces[#heard.pieces + 1] = heard.bytes <= MAX_STATE_BYTES and piece or nil
      if ending ~= "" then
        fields[#fields + 1], heard.pieces = table.concat(heard.pieces), {}
      end
    end
    -- The stream can end before the shell does, as after an `exec`, or be held open by what the shell left.
    local is_gone = not bytes and process:wait(silent and 0 or math.min(POLL_MS, deadline - task.now()))
    if #fields < 3 and (is_gone or task.now() >= deadline) then
      return nil
    end
    local text = not bytes and on_output and process:peek("stdout", PROGRESS_BYTES) or ""
    if text ~= "" then
      assert(on_output)(text)
    end
  end
  local status = math.tointeger(tonumber(fields[1])) or 1
  return { status = status, cwd = fields[2], state = heard.bytes <= MAX_STATE_BYTES and fields[3] or nil }
end

---Sends a command, and gives a function that waits for its report. It may be called again after it gave up.
---@param process dsh.Process
---@param command string
---@return fun(ms: number, on_output?: fun(text: string)): shell.Report?
function protocol.send(process, command)
  -- As one inert word, so that no part of it runs if an interrupt makes bash drop the start of the line.
  -- Each stream is redirected, so that bash puts it back whatever the command does to it.
  local line = ("builtin eval -- $'%s' </dev/null 2>&1 >&2 119>&-\n__dsh_report\n"):format(
    (command:gsub("[^A-Za-z0-9]", escape))
  )
  local heard = { fields = {}, pieces = {}, bytes = 0 }
  -- The shell may have been stopped, and a write would then never end.
  task.spawn(function()
    process:write(line)
  end)
  return function(ms, on_output)
    return listen(process, heard, ms, on_output)
  end
end

return protocol
