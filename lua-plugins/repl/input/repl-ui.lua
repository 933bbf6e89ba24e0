-- Lets the rest of the harness reach the user: the `dsh.Ui` that commands get, approvals, and the model's
-- questions. Without a terminal nobody can answer, so those pass on to the next listener.
local terminal = require("dsh.terminal")
local text = require("repl.text")

local CHOICES =
  { { label = "Allow once", outcome = "allowed-once" }, { label = "Deny", outcome = "rejected" } }
local WORDS = { ["allowed-once"] = { y = true, yes = true }, rejected = { n = true, no = true } }

---@class dsh.Context
---@field ui dsh.Ui

---@param ctx dsh.Context
---@return table
local function make_ui(ctx)
  local repl = ctx.repl

  ---@param output? string|dsh.Output
  ---@return string[]
  local function render(output)
    return output and require("repl.render")(output, repl.style, repl.columns()) or {}
  end

  local always, interactive = { switch = repl.switch, exit = repl.exit }, {}

  ---@param output string|dsh.Output
  function always.show(output)
    repl.print(render(output))
  end

  ---@param draft string
  function always.draft(draft)
    local editor = repl.terminal()
    if editor then
      local line = editor:line()
      editor:replace(terminal.clean(draft) .. (line == "" and "" or "\n" .. line))
    end
  end

  ---@param question dsh.PickQuestion
  ---@return any
  function interactive.pick(question)
    local detail, options, current = render(question.detail), question.options, question.current
    local answer =
      ctx.dialogs.ask({ title = question.title, detail = detail, options = options, current = current })
    return require("frontend.choices").value(answer and answer.choices[1])
  end

  ---@param question dsh.TextQuestion
  ---@return string?
  function interactive.input(question)
    local answer = ctx.dialogs.ask({
      title = question.title,
      detail = render(question.detail),
      text = true,
      secret = question.secret,
      initial = question.initial,
    })
    return answer and answer.text
  end

  ---@param question dsh.Question
  ---@return boolean
  function interactive.confirm(question)
    return interactive.pick({ title = question.title, detail = question.detail, options = { "Yes", "No" } })
      == "Yes"
  end

  ---@param path string
  function interactive.edit(path)
    require("repl.editor").edit(repl.terminal(), path)
  end

  return setmetatable(always, {
    __index = function(_, name)
      if name == "interactive" then
        return repl.terminal() ~= nil
      end
      return repl.terminal() and interactive[name] or nil
    end,
  })
end

---@param ctx dsh.Context
---@param request table
---@return string|{ outcome: string, reason: string }
local function approve(ctx, request)
  local style, options = ctx.repl.style, {}
  for index, choice in ipairs(request.choices or CHOICES) do
    local outcome = index == 1 and choice.outcome:find("^allowed") and "allowed-once" or choice.outcome
    options[index] = { label = choice.label, value = choice, keys = not choice.explain and WORDS[outcome] }
  end
  -- Escaped and not cleaned: what is approved must be what is seen.
  local exact =
    terminal.escape(request.detail or request.call and require("dsh.json").encode(request.call.args) or "")
  local lines = request.format == "diff" and require("repl.diff")(exact, style) or text.lines(exact)
  local asker = request.agent and request.agent ~= ctx.repl.agent() and "A subagent's " or ""
  local title = request.call and ("%s%s needs approval"):format(asker, request.call.name) or "Approval needed"
  local detail = { style.warning("? ") .. style.strong(text.brief(title)) }
  for _, line in ipairs(lines) do
    detail[#detail + 1] = style.warning("│ ") .. line
  end
  local answer = ctx.dialogs.ask({
    title = request.reason or "Allow this?",
    detail = detail,
    options = options,
    unasked = true,
  })
  local choice = answer and answer.choices[1]
  ctx.repl.print({ style.dim("  → " .. text.brief(choice and choice.label or "Cancelled")) }, detail)
  if not (choice and choice.value.explain) then
    return choice and choice.value.outcome or "cancelled"
  end
  local reason = ctx.ui.input({ title = "Why not?" }) or ""
  ctx.repl.print({ style.dim("    " .. text.brief(reason)) }, detail)
  return { outcome = choice.value.outcome, reason = reason }
end

---@param ctx dsh.Context
---@param questions table[]
---@return { id: string, selected: string[], custom?: string }[]?
local function answer_all(ctx, questions)
  local answers, style = {}, ctx.repl.style
  for index, question in ipairs(questions) do
    local title = (question.header and question.header .. ": " or "") .. question.question
    local options, multiple = question.options, question.multi_select
    local answer =
      ctx.dialogs.ask({ title = title, options = options, multiple = multiple, text = true, unasked = true })
    if not answer then
      return nil
    end
    local selected = require("dsh.json").array()
    for place, choice in ipairs(answer.choices) do
      selected[place] = choice.label
    end
    answers[index] = { id = question.id, selected = selected, custom = answer.text }
    local said = table.concat(text.append(text.append({}, selected), { answer.text }), ", ")
    local asked = text.hang(style.warning("? "), style.strong(terminal.clean(title)), ctx.repl.columns())
    ctx.repl.print(
      text.append(asked, text.hang(style.dim("  → "), terminal.clean(said), ctx.repl.columns()))
    )
  end
  return answers
end

---@param ctx dsh.Context
local function apply(ctx)
  ctx.provide("ui", make_ui(ctx))
  -- Last, so that rules and policies answer before the user is troubled.
  ctx.on("approval/request", function(request, next)
    return ctx.repl.terminal() and approve(ctx, request) or next()
  end, { order = 100 })
  ctx.on("question/request", function(request, next)
    if not ctx.repl.terminal() then
      return next()
    end
    return answer_all(ctx, request.questions)
  end, { order = 100 })
end

return { name = "repl-ui", inject = { "repl", "dialogs" }, apply = apply }
