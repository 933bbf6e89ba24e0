-- What an edit has broken: a file's diagnostics after it, less those from before.
local Documents = require("lsp.documents")
local fs = require("dsh.fs")
local task = require("dsh.task")

local POLL_MS = 10
---A server may answer in parts, syntax first, so it must have been quiet for this long.
local QUIET_MS = 150

local diagnostics = {}

---@param run lsp.Run
---@param document lsp.Document
---@param ms number
---@return boolean answered
local function pull(run, document, ms)
  local version = document.version
  local report =
    run.connection:request("textDocument/diagnostic", { textDocument = { uri = document.uri } }, ms)
  local ok, items = pcall(Documents.digest, type(report) == "table" and report.items or 0)
  if ok and version == document.version then
    document.pulled, document.checked = items, task.now()
  end
  return ok
end

---Waits until the server has checked a document. Many say nothing if nothing has changed, hence the deadlines.
---@param run lsp.Run
---@param document lsp.Document
---@param config table
---@param deadline number
local function await(run, document, config, deadline)
  local began, pulled = task.now(), nil
  while not run.connection.ended and task.now() < deadline do
    local is_busy = next(run.working) or task.now() - run.worked < QUIET_MS
    if run.capabilities.diagnosticProvider and not (pulled and (is_busy or pulled > run.worked)) then
      pulled = pull(run, document, deadline - task.now()) and task.now() or nil
    end
    -- A server's first look at a project takes longest.
    local patience = run.has_spoken and math.max(began, run.worked) + config.waitMs or deadline
    if
      not is_busy
      and not next(run.working)
      and task.now() >= (document.checked and document.checked + QUIET_MS or patience)
    then
      break
    end
    task.sleep(POLL_MS)
  end
  run.has_spoken = true
end

---Those that were not there when this was last asked. Lines move, so it goes by how often each message occurs,
---and tells a new occurrence from the old ones by the text of its line.
---@param document lsp.Document
---@return lsp.Diagnostic[]
local function news_of(document)
  local known, counts, seen, moved = document.known, {}, {}, {}
  local lines = (document.pushed[1] or document.pulled[1]) and Documents.lines(document.text) or {}
  for _, list in ipairs({ document.pushed, document.pulled }) do
    for _, item in ipairs(list) do
      local place = ("%s:%s:"):format(item.line, item.character) .. item.message
      local worded = item.message .. "\n" .. (lines[item.line] or ""):sub(1, 200)
      if not seen[place] then
        seen[place], counts[item.message] = true, (counts[item.message] or 0) + 1
        counts[worded] = (counts[worded] or 0) + 1
        moved[#moved + 1] = counts[worded] > (known[worded] or 0) and item or nil
      end
    end
  end
  local news = {}
  for _, item in ipairs(moved) do
    news[#news + 1] = counts[item.message] > (known[item.message] or 0) and item or nil
  end
  document.known = counts
  return news
end

---Opens a file in its server. What is wrong with it by then is not news.
---@param run lsp.Run
---@param path string
---@param text string
---@param config table
---@param deadline number
---@return lsp.Document
function diagnostics.open(run, path, text, config, deadline)
  run.documents:refresh()
  local was_open, document = run.documents:find(path), run.documents:open(path, text)
  if not was_open then
    await(run, document, config, deadline)
    news_of(document)
  end
  return document
end

---@param server lsp.Server
---@param intent dsh.FileEvent
---@param config table
---@return boolean watched Whether to call `after` once the change is made.
function diagnostics.before(server, intent, config)
  local sandbox = intent.agent.ctx.sandbox.of(intent.agent, intent.call)
  if not (fs.relative(intent.path, server.root) and sandbox:check_write(intent.path)) then
    return false
  end
  local text, deadline = Documents.read(sandbox, intent.path), task.now() + config.busyWaitMs
  local run = text and not server.starting and server:ready(config.busyWaitMs)
  if run and text then
    diagnostics.open(run, intent.path, text, config, deadline)
  end
  return true
end

---Said once. A server that was only found on the PATH and does not start, such as rustup's stand-in for one
---that is not installed, is nothing that the user asked for, and only `/lsp` tells of it.
---@param server lsp.Server
---@param problem string?
---@param had_started boolean
---@return string?
local function trouble(server, problem, had_started)
  if problem and problem ~= server.told and (had_started or server.spec.configured) then
    server.told = problem
    return ("[no diagnostics from %s: %s]"):format(server.spec.id, problem)
  end
end

---@param server lsp.Server
---@param path string
---@param call dsh.Call
---@param config table
---@return string? text
function diagnostics.after(server, path, call, config)
  local text, deadline =
    Documents.read(call.agent.ctx.sandbox.of(call.agent, call), path), task.now() + config.busyWaitMs
  if not text or server.starting then
    return nil
  end
  local run, problem = server:ready(config.busyWaitMs)
  if not run then
    return trouble(server, problem, false)
  end
  local edited = run.documents:open(path, text, true)
  await(run, edited, config, deadline)
  if run.connection.ended then
    return trouble(server, run.connection.ended, true)
  end
  -- Newest first: the edited file, then others that it may have broken.
  local lines, total, documents = {}, 0, { table.unpack(run.documents.list) }
  for index = #documents, 1, -1 do
    local document = documents[index]
    if document ~= edited and run.capabilities.diagnosticProvider and task.now() < deadline then
      pull(run, document, deadline - task.now())
    end
    local news = call.agent.ctx.sandbox.of(call.agent, call):check_read(document.path) and news_of(document)
      or {}
    for _, severity in ipairs({ "error", "warning" }) do
      for _, item in ipairs(news) do
        total = total + (item.severity == severity and 1 or 0)
        if item.severity == severity and total <= config.maxDiagnostics then
          local name = fs.relative(document.path, server.root) or document.path
          lines[total] = ("%s:%d:%d: %s: %s"):format(name, item.line, item.character, severity, item.message)
        end
      end
    end
  end
  lines[#lines + 1] = total > #lines and ("(and %d more)"):format(total - #lines) or nil
  return lines[1] and ("New diagnostics from %s:\n%s"):format(server.spec.id, table.concat(lines, "\n"))
end

return diagnostics
