-- Tells the model what to ask for after a denial. A command's denial is only an error from the kernel, so it
-- is guessed from the output, and worded as a guess.
local app = require("dsh.app")
local fs = require("dsh.fs")

local MOST_LOOK_UPS = 4
local TAIL_BYTES = 4096

---The first that matches is the hint. `always` signs count even when the command succeeded.
local SIGNS = {
  { "write:.git/config", always = true, "could not write config file", "could not lock config file" },
  {
    "network",
    "Network is unreachable",
    "Could not resolve host",
    "Couldn't resolve host",
    "Temporary failure in name resolution",
    "failed to lookup address",
    "EAI_AGAIN",
    "ENETUNREACH",
    "ENOTFOUND",
  },
  { "read:~/.ssh", "Permission denied (publickey", "Host key verification failed" },
  { "write:FOLDER", "Read-only file system", "read-only file system", "EROFS" },
  { "socket:PATH", "docker.sock", "Could not open a connection to your authentication agent" },
  {
    "port:N",
    "Connection refused",
    "ECONNREFUSED",
    "Couldn't connect to server",
    "Could not connect to server",
  },
}

---@param call dsh.Call
---@param result dsh.ToolResult
---@return string? permission
local function guess(call, result)
  local exit_code, text = result.meta and result.meta.exitCode, result.content[#result.content].text
  if not (exit_code and text) then
    return nil
  end
  -- A pipeline's status is that of its last command.
  local may_have_failed = exit_code ~= 0 or (call.args.command or ""):find("2>&1 *|")
  local tail = text:sub(-TAIL_BYTES)
  for _, signs in ipairs(SIGNS) do
    local is_held = require("approval.permissions").covers(call.permissions or {}, signs[1])
    for index = 2, (may_have_failed or signs.always) and not is_held and #signs or 0 do
      if tail:find(signs[index], 1, true) then
        return signs[1]
      end
    end
  end
end

---To a command, a hidden file is simply empty. Key stores are dotfiles, so only those are looked up.
---@param ctx dsh.Context
---@param call dsh.Call
---@return string? permission
local function hidden_file(ctx, call)
  local command, left = call.args.command or "", MOST_LOOK_UPS
  for word in command:sub(1, TAIL_BYTES):gmatch("[^%s'\"<>|;&=()]+") do
    if left > 0 and (word:find("^%.%a") or word:find("/%.%a")) then
      local _, denial = ctx.sandbox.of(call.agent, call):check_read((word:gsub("^%$HOME/", "~/")))
      local is_grantable = denial
        and denial.code == "SANDBOX_UNREADABLE"
        and not fs.relative(denial.path, app.home)
      if is_grantable and fs.exists(assert(denial).path) then
        return "read:" .. assert(denial).path
      end
      left = left - 1
    end
  end
end

---@param ctx dsh.Context
---@param call dsh.Call
---@param result dsh.ToolResult
---@return string? hint
return function(ctx, call, result)
  local code = result.error and result.error.code
  local is_certain = code == "SANDBOX_NOT_WRITABLE" or code == "SANDBOX_PROTECTED"
  local permission = is_certain and "write:PATH"
    or guess(call, result)
    or result.meta and result.meta.exitCode and hidden_file(ctx, call)
  if not permission then
    return nil
  end
  local cause = is_certain and "" or "this may be the sandbox's doing; if so, "
  cause = cause .. (permission == "write:FOLDER" and "use $TMPDIR for scratch files, or else " or "")
  if ctx.permission.current(call.agent).approval == "never" then
    return ("[sandbox: %sit needs %s, which cannot be asked for here; tell the user]"):format(
      cause,
      permission
    )
  end
  return ('[sandbox: %srepeat the call with sandbox_permissions "%s" and a justification]'):format(
    cause,
    permission
  )
end
