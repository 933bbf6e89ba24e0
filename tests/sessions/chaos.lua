-- The body of a command: a seeded random walk over everything that can happen to an agent.
-- luacheck: globals ctx words
local app, fs, task = require("dsh.app"), require("dsh.fs"), require("dsh.task")

local function one_of(choices)
  return choices[math.random(#choices)]
end

local function dawdle()
  task.sleep(one_of({ 0, 0, 1, 3 }))
end

-- As strict as a provider: each call is followed by its result, and nothing else is a result.
local function check(request)
  local waiting = {}
  for _, message in ipairs(request:messages()) do
    local answered = message.content[1].toolCallId
    if answered ~= table.remove(waiting, 1) then
      app.exit(3)
    end
    for _, block in ipairs(message.content) do
      waiting[#waiting + 1] = block.id
    end
  end
  if waiting[1] then
    app.exit(3)
  end
end

ctx.llm.register({
  id = "chaos",
  models = { { id = "m", contextWindow = 8000 } },
  stream = function(request, emit)
    check(request)
    for index = 1, math.random(0, 4) do
      dawdle()
      local name, arguments =
        one_of({ "safe", "alone", "alone", "", "absent" }), one_of({ "{}", "{}", "{", "" })
      emit(one_of({
        { type = "text-delta", text = one_of({ "é", " ", "\255" }) },
        { type = "reasoning-delta", text = "hm" },
        {
          type = "tool-call-delta",
          index = index,
          id = one_of({ "", "same" }),
          name = name,
          arguments = arguments,
        },
      }))
    end
    if math.random(8) == 1 then
      error(task.failure(one_of({ "SERVER", "AUTH", "CONTEXT_WINDOW_EXCEEDED" }), "as chance would have it"))
    end
    emit({ type = "finish", reason = math.random(10) == 1 and "max-tokens" or "stop" })
  end,
})

for _, name in ipairs({ "safe", "alone" }) do
  ctx.tools.register({
    name = name,
    description = "Does anything.",
    parameters = {},
    read_only = true,
    concurrency_safe = name == "safe",
    execute = function(_, call)
      task.sleep(math.random(0, 6))
      return one_of({
        error,
        tostring,
        call.conclude_turn,
        function()
          return ("long "):rep(2000)
        end,
      })(call)
    end,
  })
end
ctx.tools.restrict({ allow = { "safe", "alone" } })

ctx.on("agent/pre-step", function(_, next)
  dawdle()
  return math.random(15) == 1 and { kind = "reject" } or next()
end)

local LOOPS = {
  "for step in turn:steps() do local reply = ctx.llm.ask(step) ctx.tools.run(step, reply.calls)\n"
    .. "if #reply.calls == 0 and turn:may_stop() then return end end",
  "for step in turn:steps() do ctx.llm.ask(step) if step.number > 2 then return end end",
  "for step in turn:steps() do local calls = ctx.llm.ask(step).calls\n"
    .. "ctx.tools.run(step, calls) ctx.tools.run(step, calls) error('no') end",
  "this is not Lua",
}

local function reload()
  local source = "return { inject = { 'agents', 'llm', 'tools' }, apply = function(ctx)\n"
    .. "ctx.agents.drive(function(turn) %s end) end }"
  fs.write(app.home .. "/plugins/agent-loop.lua", source:format(LOOPS[one_of({ 1, 1, 1, 1, 2, 3, 4 })]))
  app.reload()
end

local options = { provider = "chaos", model = "m" }
for seed = tonumber(words[1]), words[1] + words[2] - 1 do
  math.randomseed(seed)
  local agent = ctx.agents.create({ options = options })
  agent:followup("begin")
  agent:idle()
  for _ = 1, 60 do
    local roll, text = math.random(20), one_of({ "more", "é\0\n", ("word "):rep(300) })
    if roll <= 9 then
      agent[one_of({ "followup", "followup", "steer", "inject" })](agent, text)
    elseif roll <= 12 then
      agent:cancel({ keep_inbox = roll == 12 })
    elseif roll == 13 then
      reload()
    elseif roll == 14 then
      agent:dispose()
      agent = ctx.agents.create({ session_id = agent.id, options = options })
    elseif roll == 15 then
      ctx.compaction.compact(agent)
    else
      task.timeout(20, function()
        agent:idle()
      end)
    end
    dawdle()
  end
  agent:dispose()
end
fs.remove(app.home .. "/plugins/agent-loop.lua")
