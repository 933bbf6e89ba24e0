-- One streamed request in any format: sends it, feeds the events to the format's reader, and keeps
-- the deadlines. These count only what adds to the reply, so keep-alives cannot hold a turn open.

local Writer = require("llm.writer")
local endpoint = require("llm.endpoint")
local json = require("dsh.json")
local task = require("dsh.task")

--- Returns a request's path, body and extra headers.
---@alias dsh.Builder fun(request: dsh.Request, target: dsh.Target, session_id?: string): string, table, table?

---@class dsh.Format
---@field request dsh.Builder
---@field encode fun(message: dsh.Message, target: dsh.Target): ... A message as wire values. It may not wait.
---@field reader fun(out: dsh.Writer, target: dsh.Target): dsh.Reader
---@field decoding? dsh.EventDecoding
---@field key_header? string Where a key goes, if not in `Authorization`.
---@field headers? table<string, string> Sent with every request.
---@field models_path? string Where the service lists its models.

--- Takes one event and says whether it is the last. The reply is whole once `out.reason` is set.
---@alias dsh.Reader fun(event: table, name?: string): boolean?

local FIRST_TOKEN_TIMEOUT_MS = 600000
local IDLE_TIMEOUT_MS = 300000
--- How long a finished reply waits for the usage that may trail it.
local TRAILER_TIMEOUT_MS = 5000
--- Far more than any model's longest reply, with the framing of an event a token.
local EVENT_LIMIT = 2000000

---@param read dsh.Reader
---@param events dsh.HttpEvents
---@return boolean ended
local function feed(read, events)
  local names = events.names
  for position = 1, #events do
    local event, name = events[position], names[position]
    if type(event) == "table" then
      if event.error and event.error ~= json.null or name == "error" then
        error({ reported = event })
      elseif read(event, name) then
        return true
      end
    elseif event:find("^%s*%[DONE%]") then
      return true
    elseif name == "error" or name and name:find("Exception$") then
      error({ reported = event })
    elseif event:find("^%s*{") then
      error(task.failure("TRANSPORT", "an event of the reply is not valid JSON"))
    end
  end
  return false
end

---@param response dsh.HttpResponse
---@param target dsh.Target
---@param out dsh.Writer
---@param sent_at number
local function receive(response, target, out, sent_at)
  local spec, read, count = target.spec, target.format.reader(out, target), 0
  local setting, limit, since =
    "firstTokenTimeoutMs", spec.firstTokenTimeoutMs or FIRST_TOKEN_TIMEOUT_MS, sent_at
  while true do
    local left = (out.reason and math.min(limit, TRAILER_TIMEOUT_MS) or limit) - (task.now() - since)
    local events, err = nil, nil
    if left > 0 then
      events, err = response:events(left, target.format.decoding)
    end
    local ended = events and feed(read, events)
    out:flush()
    if out.reason and (ended or not events) then
      response:release()
      out:finish()
      return
    elseif left <= 0 or err and err.code == "TIMEOUT" then
      error(
        task.failure("TIMEOUT", ("the model wrote nothing for %g s (its `%s`)"):format(limit / 1000, setting))
      )
    elseif ended or not events then
      error(err or task.failure("TRANSPORT", "the stream ended before the reply was finished"))
    end
    count = count + #events
    if count > EVENT_LIMIT then
      error(task.failure("TOO_LARGE", ("the reply has more than %d events"):format(EVENT_LIMIT)))
    elseif out.written then
      setting, limit, since = "streamIdleTimeoutMs", spec.streamIdleTimeoutMs or IDLE_TIMEOUT_MS, task.now()
      out.written = false
    end
  end
end

---@param ctx dsh.Context
---@param target dsh.Target
---@param request dsh.Request
---@param emit fun(chunk: dsh.Chunk)
return function(ctx, target, request, emit)
  local spec, sent_at = target.spec, task.now()
  local agents = ctx.get("agents")
  local agent = agents and agents.current()
  local path, body, headers = target.format.request(request, target, agent and agent.id)
  for key, value in pairs(spec.extraBody or {}) do
    body[key] = value
  end
  local tokens = agent and not request.config.purpose and agent.session.tokens or 0
  local timeout_ms = spec.firstTokenTimeoutMs or FIRST_TOKEN_TIMEOUT_MS
  local outgoing = { url = path, json = body, headers = headers, timeout_ms = timeout_ms }
  local response <close>, credential = endpoint.send(ctx, spec, target.model, outgoing)
  local out = Writer.new(emit)
  local ok, err = pcall(receive, response, target, out, sent_at)
  if not ok and task.cancelled() then
    error(err, 0)
  elseif not ok then
    -- A reader takes an event's shape on trust, so one of another shape makes it raise a string.
    local misread = "the reply could not be read as %s; check the provider's `api` (%s)"
    local fault = type(err) == "table" and err
      or task.failure("INVALID_RESPONSE", misread:format(target.model.api, task.message(err)))
    error(require("llm.errors").explain(fault, spec, credential), 0)
  elseif out.fingerprint == "fp_ollama" then
    require("llm.ollama")(ctx, target.model, outgoing, tokens)
  end
end
