-- Shows the agent's plan as a checklist beside the chat.

local PLAN = require("dsh.html").template([[
<ul class="plan">{% for todo in todos %}<li class="{{ todo.status }}">{{ todo.content }}
<span class="hidden-label">({{ todo.status|replace("_", " ") }})</span></li>{% endfor %}</ul>]])

---@type dsh.Plugin
return {
  name = "web-plan",
  inject = { "web" },
  config = {},
  apply = function(ctx)
    ctx.web.panel({
      name = "plan",
      title = "Plan",
      order = -10,
      render = function(window)
        local plan = window:last("todo/write")
        return plan and plan.todos[1] and PLAN(plan) or nil
      end,
    })
  end,
}
