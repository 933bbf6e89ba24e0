-- Tells the model what the sandbox denied, and what to ask for. To a command a denial is only an error from the
-- kernel, so it is read from the output, and worded as a guess unless the policy confirms it.
local app = require("dsh.app")
local fs = require("dsh.fs")
local permissions = require("approval.permissions")
local tables = require("dsh.tables")

local MOST_LOOK_UPS, TAIL_BYTES = 8, 4096
local READ_ONLY = "ead-only file system"

---The first that matches is the guess. `always` signs count even when the command succeeded.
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
  { "write:FOLDER", READ_ONLY, "EROFS" },
  { "socket:PATH", "docker.sock", "Could not open a connection to your authentication agent" },
  {
    "port:N",
    "Connection refused",
    "ECONNREFUSED",
    "Couldn't connect to server",
    "Could not connect to server",
  },
}

---@class approval.Hint
---@field cause string Leads up to the advice.
---@field permission? string What would lift it.

---@param call dsh.Call
---@param tail string
---@param has_failed boolean
---@return approval.Hint?
local function guess(call, tail, has_failed)
  for _, signs in ipairs(SIGNS) do
    local applies = (has_failed or signs.always) and not permissions.covers(call.permissions or {}, signs[1])
    for index = 2, applies and #signs or 0 do
      if tail:find(signs[index], 1, true) then
        local scratch = signs[1] == "write:FOLDER" and "use $TMPDIR for scratch files, or else " or ""
        return { cause = "this may be the sandbox's doing; if so, " .. scratch, permission = signs[1] }
      end
    end
  end
end

---The paths on the lines that hold `complaint`: in quotes, or as in `cat: PATH: Permission denied`.
---@param tail string
---@param complaint string
---@return string[]
local function complained_of(tail, complaint)
  local paths = {}
  for line in (tail:find(complaint, 1, true) and tail or ""):gmatch("[^\n]+") do
    paths[#paths + 1] = line:find(complaint, 1, true)
        and (line:match("['\"]([^'\"]+)['\"]") or line:match("^.*: ([^:]+): [^:]*$"))
      or nil
  end
  return paths
end

---The first of `paths` that the sandbox refuses with `code`.
---@param call dsh.Call
---@param paths string[]
---@param code "SANDBOX_PROTECTED"|"SANDBOX_UNREADABLE"
---@return string? resolved
---@return dsh.Sandbox?
local function first_denied(call, paths, code)
  local sandbox = paths[1] and call.agent.ctx.sandbox.of(call.agent, call)
  for _, path in ipairs(tables.slice(paths, 1, MOST_LOOK_UPS)) do
    path = path:gsub("^%${?HOME}?/", "~/"):gsub("^%$DSH_HOME", { ["$DSH_HOME"] = app.home })
    path = path:find("^[/~$]") and path or fs.join(call.args.workdir or ".", path)
    local _, denial = sandbox[code == "SANDBOX_PROTECTED" and "check_write" or "check_read"](sandbox, path)
    if denial and denial.code == code then
      return denial.path, sandbox
    end
  end
end

---Git carries on when it cannot update a tracked hook, and may even succeed, so the model must hear of it.
---@param call dsh.Call
---@param tail string
---@return approval.Hint?
local function protected(call, tail)
  local path, sandbox = first_denied(call, complained_of(tail, READ_ONLY), "SANDBOX_PROTECTED")
  if not (path and sandbox) then
    return nil
  end
  local root = path
  for _, rule in ipairs(assert(sandbox:rules())) do
    root = rule.access == "protected" and fs.relative(path, rule.path) and rule.path or root
  end
  local cause = root .. " is protected, since what it holds runs outside the sandbox; "
  if tail:find(": unable to unlink ", 1, true) or tail:find(": unable to create file ", 1, true) then
    cause = cause .. "git has left it as it was, so see `git status`, then `git restore` it or "
  end
  return { cause = cause, permission = "write:" .. root }
end

---A hidden path may also seem empty or missing. Key stores are dotfiles, so a command's own are looked up too.
---@param call dsh.Call
---@param tail string
---@return approval.Hint?
local function hidden(call, tail)
  local paths = complained_of(tail, "Permission denied")
  for word in (call.args.command or ""):sub(1, TAIL_BYTES):gmatch("[^%s'\"<>|;&=()]+") do
    paths[#paths + 1] = (word:find("^%.%a") or word:find("/%.%a")) and word or nil
  end
  local path, sandbox = first_denied(call, paths, "SANDBOX_UNREADABLE")
  -- For a pattern such as `~/.ssh/*`.
  while path and not fs.exists(path) do
    path = fs.dirname(path)
  end
  if not path or assert(sandbox):check_read(path) then
    return nil
  end
  local cause = ("reading %s is denied, even where it seems empty or missing; "):format(path)
  return { cause = cause, permission = not fs.relative(path, app.home) and "read:" .. path or nil }
end

---@param call dsh.Call
---@param result dsh.ToolResult
---@return approval.Hint[]
local function explain(call, result)
  local code, exit_code = result.error and result.error.code, result.meta and result.meta.exitCode
  if code == "SANDBOX_NOT_WRITABLE" or code == "SANDBOX_PROTECTED" then
    return { { cause = "", permission = "write:PATH" } }
  elseif exit_code then
    local tail = (result.content[#result.content].text or ""):sub(-TAIL_BYTES)
    -- A pipeline's status is that of its last command.
    local has_failed = exit_code ~= 0 or (call.args.command or ""):find("2>&1 *|") ~= nil
    local hints = { protected(call, tail) or guess(call, tail, has_failed) }
    return tables.append(hints, { hidden(call, tail) })
  end
  return {}
end

---@param call dsh.Call
---@param result dsh.ToolResult
---@param can_ask boolean
---@return string? text
return function(call, result, can_ask)
  local lines = tables.map(explain(call, result), function(hint)
    local advice = not hint.permission and "no approval opens it"
      or can_ask and 'repeat the call with sandbox_permissions "%s" and a justification'
      or "it needs %s, which cannot be asked for here; tell the user"
    return ("[sandbox: %s%s]"):format(hint.cause, advice:format(hint.permission))
  end)
  return lines[1] and table.concat(lines, "\n")
end
