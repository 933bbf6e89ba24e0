-- Amazon Bedrock's Converse, for every model that Bedrock hosts.

local claude = require("llm.claude")
local http = require("dsh.http")
local json = require("dsh.json")

local CACHE_POINT = { cachePoint = { type = "default" } }
--- Bedrock refuses a history with calls in it unless the request offers some tool.
local NO_TOOLS = {
  {
    toolSpec = {
      name = "none",
      description = "Never call this.",
      inputSchema = { json = { type = "object" } },
    },
  },
}

---@param tool table
---@return table
local function encode_tool(tool)
  local description = tool.description ~= "" and tool.description or nil
  return {
    toolSpec = { name = tool.name, description = description, inputSchema = { json = tool.parameters } },
  }
end

---@param blocks table[]
---@param text string
---@param images table[]
---@return table[] blocks
local function append_content(blocks, text, images)
  blocks[#blocks + 1] = text:find("%S") and { text = text } or nil
  for _, image in ipairs(images) do
    blocks[#blocks + 1] =
      { image = { format = image.mediaType:match("/(.*)"), source = { bytes = image.data } } }
  end
  return blocks
end

---@param target dsh.Target
---@return boolean
local function is_claude(target)
  return target.model.id:find("claude") ~= nil or target.compat.forceAdaptiveThinking ~= nil
end

---@param message dsh.Message
---@param target dsh.Target
---@return table?
local function encode(message, target)
  local blocks, assistant = {}, message.role == "assistant"
  for _, block in ipairs(message.content) do
    local state = block.type == "reasoning" and target:unseal(message, block)
    if state and state.redacted then
      blocks[#blocks + 1] = { reasoningContent = { redactedContent = state.redacted } }
    elseif state then
      blocks[#blocks + 1] =
        { reasoningContent = { reasoningText = { text = block.text, signature = state.signature } } }
    elseif block.type == "text" and assistant then
      append_content(blocks, block.text, {})
    elseif block.type == "tool-call" then
      local id = target:call_id(block.id, claude.FORBIDDEN_IN_ID)
      blocks[#blocks + 1] =
        { toolUse = { toolUseId = id, name = block.name, input = json.verbatim(block.arguments) } }
    elseif block.type == "tool-result" then
      local id, content =
        target:call_id(block.toolCallId, claude.FORBIDDEN_IN_ID), append_content({}, target:result(block))
      local status = block.isError and is_claude(target) and "error" or nil
      blocks[#blocks + 1] = { toolResult = { toolUseId = id, content = content, status = status } }
    end
  end
  if not assistant then
    append_content(blocks, target:content(message.content))
  end
  while blocks[1] and blocks[#blocks].reasoningContent do
    blocks[#blocks] = nil
  end
  return blocks[1] and { role = message.role, content = blocks }
end

---@param request dsh.Request
---@return boolean
local function has_calls(request)
  for _, message in ipairs(request:messages()) do
    if message.content[1].type == "tool-result" then
      return true
    end
  end
  return false
end

---@param request dsh.Request
---@param target dsh.Target
---@return string path
---@return table body
local function build(request, target)
  local config, caches = request.config, target.compat.supportsPromptCaching
  local mark = (caches or caches == nil and is_claude(target)) and CACHE_POINT or nil
  local max_tokens, extra = config.maxTokens or target.model.maxTokens, {}
  if is_claude(target) then
    max_tokens = max_tokens or claude.DEFAULT_MAX_TOKENS
    extra = claude.thinking(target, config, max_tokens)
  end
  local tools = request:encode_tools(encode_tool) or has_calls(request) and NO_TOOLS or nil
  local thinks = extra.thinking and extra.thinking.type ~= "disabled"
  return ("/model/%s/converse-stream"):format(http.escape(config.model)),
    {
      system = (request.system or ""):find("%S") and { { text = request.system }, mark } or nil,
      messages = request:encode(target.encode, {
        merge = "user",
        last = function(message)
          local wire = encode(message, target)
          if wire then
            wire.content[#wire.content + 1] = mark
          end
          return wire
        end,
      }),
      toolConfig = tools and { tools = tools },
      inferenceConfig = {
        maxTokens = max_tokens,
        temperature = not thinks and config.temperature or nil,
        stopSequences = config.stop,
      },
      additionalModelRequestFields = extra.thinking and extra,
    }
end

---@param out dsh.Writer
---@param target dsh.Target
---@return dsh.Reader
local function reader(out, target)
  local calls, signed = {}, nil
  return function(event, name)
    if name == "contentBlockDelta" then
      local delta, call = event.delta, calls[event.contentBlockIndex]
      local thought = delta.reasoningContent
      out:text(delta.text)
      if call and delta.toolUse then
        out:arguments(call, delta.toolUse.input)
      elseif thought and (thought.signature or thought.redactedContent) then
        local key = thought.signature and "signature" or "redacted"
        signed = { [key] = ((signed or {})[key] or "") .. (thought.signature or thought.redactedContent) }
      elseif thought then
        out:reasoning(thought.text)
      end
    elseif name == "contentBlockStart" and (event.start or {}).toolUse then
      calls[event.contentBlockIndex] = out:call(event.start.toolUse.toolUseId, event.start.toolUse.name)
    elseif name == "contentBlockStop" and signed then
      out:close(target:seal(signed), "reasoning")
      signed = nil
    elseif name == "messageStop" then
      out.reason = claude.stop_reason(event.stopReason or "end_turn")
    elseif name == "metadata" and event.usage then
      out.usage = {
        inputTokens = event.usage.inputTokens or 0,
        outputTokens = event.usage.outputTokens or 0,
        cacheReadTokens = event.usage.cacheReadInputTokens,
        cacheWriteTokens = event.usage.cacheWriteInputTokens,
      }
    elseif name and name:find("Exception$") then
      error({ reported = { type = name, message = event.message or event.Message or name } })
    end
    return out.reason ~= nil and out.usage ~= nil
  end
end

---@type dsh.Format
return { request = build, encode = encode, reader = reader }
