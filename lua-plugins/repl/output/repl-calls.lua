-- Shows tool calls: a heading and a live tail while one runs, then the heading and its folded result.
local json = require("dsh.json")
local terminal = require("dsh.terminal")
local text = require("repl.text")

local TAIL_ROWS = 5
local TAIL_BYTES = 4096

---@class dsh.CallView
---@field name string
---@field args table Empty if the model's arguments were not a JSON object.
---@field heading string Clean, and on one line.
---@field tail? string The end of what it has printed so far.
---@field text string The result, as the model sees it. Not cleaned.
---@field meta table What the tool logged for front ends.
---@field failed boolean

---@class dsh.Look
---@field note? string Styled text to follow the heading.
---@field lines? string[] Styled lines to go under it.
---@field rows? integer How many of them to show before folding.
---@field tail? boolean Whether to show the last ones instead.
---@field failed? boolean
---@field wrap? boolean Whether to wrap long lines, and not clip them.
---@field hidden? boolean Shows nothing, not even the heading.

---@class dsh.Context
---@field calls dsh.Calls

---@param agent dsh.Agent
---@param data { name: string, arguments: string }
---@return dsh.CallView
local function view_of(agent, data)
  local args = json.decode(data.arguments)
  args = type(args) == "table" and args or {}
  local tools = agent.ctx.get("tools")
  local tool = tools and tools.get(data.name)
  -- The arguments have not been checked yet, so a summary may well throw.
  local ok, summary = pcall(tool and tool.summary, args)
  local heading = ok and summary or next(args) and data.arguments or ""
  return {
    name = text.brief(data.name),
    args = args,
    heading = text.brief(heading),
    text = "",
    meta = {},
    failed = false,
  }
end

---@param ctx dsh.Context
local function apply(ctx)
  local repl, style = ctx.repl, ctx.repl.style
  local running = ctx.keep("running", function()
    return { by_id = {}, order = {} }
  end)

  ---@param view dsh.CallView
  ---@param bullet string
  ---@param note? string
  ---@param columns integer
  ---@return string
  local function heading(view, bullet, note, columns)
    local after = note and "  " .. note or ""
    local line = ("%s %s %s"):format(bullet, style.strong(view.name), view.heading):gsub(" $", "")
    return terminal.clip(
      terminal.clip(line, math.max(columns - terminal.width(after), columns // 2)) .. after,
      columns
    )
  end

  ---@param view dsh.CallView
  ---@return dsh.Look
  local function look_of(view)
    local draw, owner = ctx.registry("repl-looks").get(view.name)
    if draw and owner and not view.failed then
      local ok, look = owner.call(draw, view)
      if ok and look then
        return look
      elseif not ok then
        owner.report(look, "the look of " .. view.name)
      end
    end
    local lines = text.lines(view.text)
    if view.failed then
      return {
        lines = terminal.wrap(style.bad(table.concat(lines, "\n")), repl.columns() - 2),
        rows = 6,
        failed = true,
      }
    end
    return { lines = lines }
  end

  ctx.provide("calls", function(caller)
    ---@class dsh.Calls
    local calls = { view = view_of }

    ---Decides how a tool's results look. Returning nil gives the ordinary look.
    ---@param tool string
    ---@param draw fun(call: dsh.CallView): dsh.Look?
    ---@return fun() undo
    function calls.look(tool, draw)
      return caller.registry("repl-looks").add(tool, draw)
    end

    ---Shows a call as running, until `finish`.
    ---@param id string
    ---@param view dsh.CallView
    function calls.start(id, view)
      running.by_id[id] = view
      table.insert(running.order, id)
      repl.redraw()
    end

    ---@param id string
    ---@param output string
    function calls.progress(id, output)
      local view = running.by_id[id]
      if view then
        view.tail = ((view.tail or "") .. output:sub(-TAIL_BYTES)):sub(-TAIL_BYTES)
        repl.redraw()
      end
    end

    ---@param id string
    ---@param result { text: string, meta?: table, failed?: boolean }
    function calls.finish(id, result)
      local view, columns = running.by_id[id], repl.columns()
      if not view then
        return
      end
      running.by_id[id] = nil
      running.order = next(running.by_id) and running.order or {}
      view.text, view.failed = result.text, result.failed or false
      view.meta = type(result.meta) == "table" and result.meta or {}
      local look = look_of(view)
      local body = ctx.folds.fold(
        look.lines or {},
        columns - 2,
        { rows = look.rows or 4, tail = look.tail, wrap = look.wrap }
      )
      for index, line in ipairs(body) do
        body[index] = "  " .. line
      end
      table.insert(
        body,
        1,
        heading(view, look.failed and style.bad("✗") or style.good("●"), look.note, columns)
      )
      -- Calls of one line each stand together.
      repl.print(look.hidden and {} or body, #body == 1 and "calls" or nil)
    end

    return calls
  end)

  ctx.on("repl/event", function(event)
    local data = event.data
    if event.type == "tool/call" then
      ctx.calls.start(data.callId, view_of(repl.agent(), data))
    elseif event.type == "tool/result" then
      local block = data.message.content[1]
      ctx.calls.finish(
        block.toolCallId,
        { text = text.of(block.content), meta = data.meta, failed = block.isError }
      )
    end
  end)
  ctx.on("tools/progress", function(call, output)
    if call.agent == repl.agent() then
      ctx.calls.progress(call.id, output)
    end
  end)
  ctx.on("repl/switch", function()
    running.by_id, running.order = {}, {}
  end)

  repl.widget({
    name = "calls",
    order = -80,
    draw = function(columns)
      local rows = {}
      for _, id in ipairs(running.order) do
        local view = running.by_id[id]
        if view then
          rows[1] = ""
          rows[#rows + 1] = heading(view, style.accent("○"), nil, columns)
          local tail = text.lines(view.tail or "")
          for index = math.max(#tail - TAIL_ROWS + 1, 1), #tail do
            rows[#rows + 1] = terminal.clip(style.dim("  " .. tail[index]), columns)
          end
        end
      end
      return rows
    end,
  })
end

return { name = "repl-calls", inject = { "repl", "folds" }, apply = apply }
