-- Anthropic's Messages. The system prompt and the newest message carry cache marks, so that each
-- step pays in full only for what it adds.

local claude = require("llm.claude")
local json = require("dsh.json")

local CACHE_MARK = { type = "ephemeral" }
local BINDING_BETA = "thinking-binding-controls-2026-08-01"

---@param tool table
---@return table
local function encode_tool(tool)
  return { name = tool.name, description = tool.description, input_schema = tool.parameters }
end

---@param blocks table[]
---@param text string
---@param images table[]
---@return table[] blocks
local function append_content(blocks, text, images)
  blocks[#blocks + 1] = text:find("%S") and { type = "text", text = text } or nil
  for _, image in ipairs(images) do
    blocks[#blocks + 1] =
      { type = "image", source = { type = "base64", media_type = image.mediaType, data = image.data } }
  end
  return blocks
end

---@param message dsh.Message
---@param target dsh.Target
---@return table?
local function encode(message, target)
  local blocks, assistant = {}, message.role == "assistant"
  for _, block in ipairs(message.content) do
    local state = block.type == "reasoning" and target:unseal(message, block)
    if state and state.redacted then
      blocks[#blocks + 1] = { type = "redacted_thinking", data = state.redacted }
    elseif state then
      blocks[#blocks + 1] = { type = "thinking", thinking = block.text, signature = state.signature }
    elseif block.type == "text" and assistant then
      append_content(blocks, block.text, {})
    elseif block.type == "tool-call" then
      local id = target:call_id(block.id, claude.FORBIDDEN_IN_ID)
      blocks[#blocks + 1] =
        { type = "tool_use", id = id, name = block.name, input = json.verbatim(block.arguments) }
    elseif block.type == "tool-result" then
      local text, images = target:result(block)
      blocks[#blocks + 1] = {
        type = "tool_result",
        tool_use_id = target:call_id(block.toolCallId, claude.FORBIDDEN_IN_ID),
        content = images[1] and append_content({}, text, images) or text,
        is_error = block.isError or nil,
      }
    end
  end
  if not assistant then
    append_content(blocks, target:content(message.content))
  end
  -- Thinking may not end a message, as it does in one that was cut short.
  while blocks[1] and blocks[#blocks].type:find("thinking") do
    blocks[#blocks] = nil
  end
  return blocks[1] and { role = message.role, content = blocks }
end

---@param request dsh.Request
---@param target dsh.Target
---@return string path
---@return table body
---@return table<string, string> headers
local function build(request, target)
  local config, mark = request.config, target.compat.supportsPromptCaching ~= false and CACHE_MARK or nil
  local max_tokens = config.maxTokens or target.model.maxTokens or claude.DEFAULT_MAX_TOKENS
  local body, headers = claude.thinking(target, config, max_tokens), {}
  local thinks = body.thinking and body.thinking.type ~= "disabled"
  if thinks and body.thinking.type == "adaptive" and target.compat.supportsBlockBinding then
    -- A signature binds all that came before it, which compaction and reloads change.
    body.thinking.block_binding, headers["anthropic-beta"] =
      { prefix_mismatch_behavior = "drop_block" }, BINDING_BETA
  end
  body.max_tokens, body.stream, body.stop_sequences = max_tokens, true, config.stop
  body.temperature = not thinks and config.temperature or nil
  body.system = (request.system or ""):find("%S")
      and { { type = "text", text = request.system, cache_control = mark } }
    or nil
  body.tools = request:encode_tools(encode_tool)
  body.messages = request:encode(target.encode, {
    merge = "user",
    last = function(message)
      local wire = encode(message, target)
      if wire then
        wire.content[#wire.content].cache_control = mark
      end
      return wire
    end,
  })
  if target.spec.auth == "google" then
    body.anthropic_version = "vertex-2023-10-16"
    return ("/models/%s:streamRawPredict"):format(config.model), body, headers
  end
  body.model = config.model
  return "/v1/messages", body, headers
end

---@param out dsh.Writer
---@param usage? table Counts so far; a later report leaves out what has not changed.
local function read_usage(out, usage)
  if usage then
    local before = out.usage or {}
    out.usage = {
      inputTokens = usage.input_tokens or before.inputTokens or 0,
      outputTokens = usage.output_tokens or before.outputTokens or 0,
      cacheReadTokens = usage.cache_read_input_tokens or before.cacheReadTokens,
      cacheWriteTokens = usage.cache_creation_input_tokens or before.cacheWriteTokens,
    }
  end
end

---@param out dsh.Writer
---@param target dsh.Target
---@param block table
local function close(out, target, block)
  if block.type == "thinking" then
    out:close(target:seal({ signature = block.signature or "" }), "reasoning")
  elseif block.type == "redacted_thinking" then
    out:close(target:seal({ redacted = block.data }), "reasoning")
  elseif block.call and not block.streamed and next(block.input or {}) then
    out:arguments(block.call, json.encode(block.input))
  end
end

---@param out dsh.Writer
---@param target dsh.Target
---@return dsh.Reader
local function reader(out, target)
  local blocks = {}
  return function(event)
    local kind, delta = event.type, event.delta
    if kind == "content_block_delta" then
      local block = blocks[event.index] or {}
      if delta.text then
        out:text(delta.text)
      elseif delta.thinking then
        out:reasoning(delta.thinking)
      elseif delta.signature then
        block.signature = (block.signature or "") .. delta.signature
      elseif block.call and (delta.partial_json or "") ~= "" then
        block.streamed = true
        out:arguments(block.call, delta.partial_json)
      end
    elseif kind == "content_block_start" then
      local block = event.content_block
      blocks[event.index], block.call =
        block, block.type == "tool_use" and out:call(block.id, block.name) or nil
      out:text(block.text)
      out:reasoning(block.thinking)
    elseif kind == "content_block_stop" then
      close(out, target, blocks[event.index] or {})
    elseif kind == "message_start" then
      read_usage(out, event.message.usage)
    elseif kind == "message_delta" then
      read_usage(out, event.usage)
      out.reason = delta and delta.stop_reason and claude.stop_reason(delta.stop_reason) or out.reason
    end
    return kind == "message_stop"
  end
end

---@type dsh.Format
return {
  request = build,
  encode = encode,
  reader = reader,
  key_header = "x-api-key",
  headers = { ["anthropic-version"] = "2023-06-01" },
  models_path = "/v1/models?limit=1000",
}
