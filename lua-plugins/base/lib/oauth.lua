-- The user's part of an OAuth sign-in: the visit to the browser.
local auth = require("dsh.auth")
local http = require("dsh.http")
local task = require("dsh.task")

local SIGN_IN_TIMEOUT_MS = 600000

local oauth = {}

---Sends the user to `endpoint`, and returns the query that the browser comes back with.
---@param ui dsh.Ui
---@param endpoint string
---@param parameters table<string, string> They include `state`.
---@param listener dsh.RedirectListener
---@return table<string, string>? query
function oauth.visit(ui, endpoint, parameters, listener)
  local query = {}
  for name, value in pairs(parameters) do
    query[#query + 1] = name .. "=" .. http.escape(value)
  end
  table.sort(query)
  local url = endpoint .. (endpoint:find("?", 1, true) and "&" or "?") .. table.concat(query, "&")
  ui.show("Open this address in a browser, and sign in:\n\n" .. url .. "\n")
  -- A browser on another machine cannot reach the listener.
  if os.getenv("SSH_CONNECTION") then
    local back = auth.query(ui.input({ title = "The address of the page that then fails to load" }) or "")
    return back.state == parameters.state and back or nil
  end
  local _, back = task.timeout(SIGN_IN_TIMEOUT_MS, function()
    return listener:redirect(parameters.state)
  end)
  return back
end

return oauth
