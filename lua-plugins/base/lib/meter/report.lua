-- The tables of /cost and /context.
local Ledger = require("meter.ledger")
local format = require("session.format")
local task = require("dsh.task")

local TURNS_SHOWN = 10
local BAR_WIDTH = 20

local report = {}

---@param label string
---@param spent dsh.Spent
---@return string[]
local function cost_row(label, spent)
  local input = spent.inputTokens + spent.cacheReadTokens + spent.cacheWriteTokens
  local cached = input > 0 and ("%.0f%%"):format(100 * spent.cacheReadTokens / input) or "-"
  local output = format.count(spent.outputTokens)
  return { label, tostring(spent.requests), format.count(input), cached, output, format.money(spent) }
end

---@param charge dsh.Charge
---@return string?
local function aside(charge)
  return charge.account.session and "subagents" or charge.account.purpose
end

---@param charges dsh.Charge[]
---@param llm dsh.Llm
---@param label_of fun(charge: dsh.Charge): string? Nil leaves the charge out.
---@param rows string[][] Gets a row for each label.
local function add_rows(rows, charges, llm, label_of)
  local labels, sums = {}, {}
  for _, charge in ipairs(charges) do
    local label = label_of(charge)
    if label then
      labels[#labels + 1] = not sums[label] and label or nil
      sums[label] = Ledger.add(sums[label] or Ledger.nothing(), charge.usage, Ledger.price(llm, charge))
    end
  end
  for _, label in ipairs(labels) do
    rows[#rows + 1] = cost_row(label, sums[label])
  end
end

---@param llm dsh.Llm
---@param session dsh.Session
---@param input string A turn's number, or nothing for the whole session.
---@return string? text
---@return dsh.Failure? err
function report.cost(llm, session, input)
  local turn, first, latest = math.tointeger(input), session.header.seedLength or 0, session.turns
  if input ~= "" and not (turn and turn >= 1 and turn <= latest) then
    return nil, task.failure("INVALID_ARGS", ("/cost takes a turn's number; there are %d"):format(latest))
  end
  local charges = {}
  for _, charge in ipairs(session:charges()) do
    charges[#charges + 1] = charge.seq >= first and (not turn or charge.turn == turn) and charge or nil
  end
  if not charges[1] then
    return "Nothing has been spent yet."
  end
  local rows = { { "", "requests", "input", "cached", "output", "cost" } }
  add_rows(rows, charges, llm, function(charge)
    if turn then
      return aside(charge) or ("step " .. charge.step)
    end
    return charge.turn > latest - TURNS_SHOWN and "turn " .. charge.turn or "earlier turns"
  end)
  add_rows(rows, charges, llm, function()
    return turn and "turn " .. turn or "session"
  end)
  add_rows(rows, charges, llm, function(charge)
    local use = aside(charge)
    return ("  %s/%s%s"):format(charge.account.provider, charge.account.model, use and ", " .. use or "")
  end)
  return format.columns(rows, "lrrrrr")
end

---@param parts { name: string, tokens: integer }[]
---@param size integer?
---@return string
function report.context(parts, size)
  local rows, used = {}, 0
  for _, part in ipairs(parts) do
    used = used + part.tokens
  end
  for index, part in ipairs(parts) do
    local bar = ("█"):rep(math.ceil(BAR_WIDTH * part.tokens / math.max(used, 1)))
    rows[index] = { part.name, format.count(part.tokens), bar }
  end
  local limit = size and ("of %s tokens (%.0f%%)"):format(format.count(size), 100 * used / size)
  local heading = ("%s %s"):format(format.count(used), limit or "tokens, in a window of unknown size")
  return heading .. "\n\n" .. format.columns(rows, "lrl")
end

return report
