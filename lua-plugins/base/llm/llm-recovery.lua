-- Keeps a session alive when a provider refuses part of its history: signed reasoning that no longer
-- matches what precedes it, or images. The log keeps them. Later requests leave them out, and say so
-- in their logged config.

local tables = require("dsh.tables")

---@param blocks dsh.Block[]
---@param visit fun(block: dsh.Block)
local function each_block(blocks, visit)
  for _, block in ipairs(blocks) do
    visit(block)
    each_block(block.content or {}, visit)
  end
end

--- Starts a new epoch of reasoning, if the request carried any from the current one.
---@param request dsh.Request
---@param omitted table
---@return string? notice
local function omit_reasoning(request, omitted)
  local carried = false
  for _, message in ipairs(request:messages()) do
    each_block(message.content, function(block)
      carried = carried or type(block.state) == "table" and block.state.epoch == omitted.reasoningEpoch
    end)
  end
  omitted.reasoningEpoch = (omitted.reasoningEpoch or 0) + 1
  return carried and "the provider no longer accepts its earlier reasoning, which is left out from now on"
    or nil
end

--- Omits the older half of the images that were sent. A refusal seldom says which is at fault, and
--- is most often about their number or total size.
---@param request dsh.Request
---@param omitted table
---@return string? notice
local function omit_images(request, omitted)
  local ids = omitted.omitImages or {}
  local seen, sent = tables.set(ids), {}
  for _, message in ipairs(request:messages()) do
    each_block(message.content, function(block)
      local id = block.type == "image" and block.attachment.id
      if id and not seen[id] then
        seen[id], sent[#sent + 1] = true, id
      end
    end)
  end
  local count = (#sent + 1) // 2
  omitted.omitImages = tables.append(ids, tables.slice(sent, 1, count))
  return count > 0
      and ("the provider refused the request, so its oldest images (%d) are left out"):format(count)
    or nil
end

---@param err table
---@return (fun(request: dsh.Request, omitted: table): string?)?
local function remedy_for(err)
  local refused = err.code == "INVALID_REQUEST" or err.code == "SERVER"
  if err.code == "STALE_REASONING" then
    return omit_reasoning
  elseif err.code == "REQUEST_TOO_LARGE" or refused and err.message:lower():find("%f[%w_]image") then
    return omit_images
  end
end

---@type dsh.Plugin
return {
  name = "llm-recovery",
  inject = { "agents" },
  config = {},
  apply = function(ctx)
    ctx.on("agent/request", function(config, next)
      local agent = ctx.agents.current()
      local omitted = agent and agent.session:last("llm/omitted")
      if omitted then
        config.reasoningEpoch, config.omitImages = omitted.reasoningEpoch, omitted.omitImages
      end
      return next(config)
    end)

    ctx.on("agent/request-error", function(failed, next)
      local remedy, config = remedy_for(failed.error), failed.request.config
      local omitted = { reasoningEpoch = config.reasoningEpoch, omitImages = config.omitImages }
      local notice = remedy and remedy(failed.request, omitted)
      if not notice then
        return next()
      end
      omitted.error = { code = failed.error.code, message = failed.error.message }
      failed.agent.session:append("llm/omitted", omitted)
      ctx.warn(("%s (%s)"):format(notice, failed.error.message))
      return { kind = "retry" }
    end, { order = -10 })

    -- An image that is read again is wanted again.
    ctx.on("attachment/added", function(agent, attachment)
      local omitted = agent.session:last("llm/omitted") or {}
      for position, id in ipairs(omitted.omitImages or {}) do
        if id == attachment.id then
          table.remove(omitted.omitImages, position)
          agent.session:append(
            "llm/omitted",
            { reasoningEpoch = omitted.reasoningEpoch, omitImages = omitted.omitImages }
          )
        end
      end
    end)
  end,
}
