-- The `dsh.Ui` that a command gets in a browser.
local output = require("web.output")

---@class web.Ui: dsh.Ui
---@field session string The session that the window is on, which `switch` changes.

---@param ctx dsh.Context
---@param session string
---@return web.Ui
return function(ctx, session)
  local ui = { interactive = true, session = session }

  ---@param question dsh.Question
  ---@param dialog table
  ---@return dsh.WebAnswer?
  local function ask(question, dialog)
    dialog.title, dialog.detail = question.title, question.detail and output.note(question.detail)
    -- The window moves only once the command has ended.
    return ctx.web_dialogs.ask(session, dialog)
  end

  ---@param question dsh.PickQuestion
  ---@return any
  function ui.pick(question)
    local options = require("frontend.choices").choices(question.options)
    local answer = ask(question, { options = options, current = question.current })
    return require("frontend.choices").value(answer and answer.choices[1])
  end

  ---@param question dsh.Question
  ---@return boolean
  function ui.confirm(question)
    return ui.pick({ title = question.title, detail = question.detail, options = { "Yes", "No" } }) == "Yes"
  end

  ---@param question dsh.TextQuestion
  ---@return string?
  function ui.input(question)
    local answer = ask(question, { text = true, secret = question.secret, initial = question.initial })
    return answer and (answer.text or "")
  end

  ---@param shown string|dsh.Output
  function ui.show(shown)
    ctx.web.tell(ui.session, { note = output.note(shown) })
  end

  ---@param text string
  function ui.draft(text)
    ctx.web.tell(ui.session, { draft = text })
  end

  ---The session that it leaves runs on.
  ---@param agent dsh.Agent
  function ui.switch(agent)
    ui.session = ctx.get("web_agents").adopt(agent).id
  end

  return ui --[[@as web.Ui]]
end
