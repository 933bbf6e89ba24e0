-- Addresses a request to a provider, authorizes it, and raises whatever is not a success.

local http = require("dsh.http")

local ERROR_BODY = { limit = 1 << 20, timeout_ms = 10000 }
--- Endings of the URLs in services' own examples, which people paste whole.
local ROUTES = { "/chat/completions$", "/responses$", "/messages$", "/models$" }

local endpoint = {}

--- Puts a path under a base URL, and keeps the queries of both.
---@param base string
---@param path string
---@return string
function endpoint.join(base, path)
  local root, query = base:match("^%s*([^?#%s]*)%??([^#%s]*)")
  root = root:gsub("/+$", "")
  for _, route in ipairs(ROUTES) do
    root = root:gsub(route, "")
  end
  if path:find("^/v1/") then
    root = root:gsub("/v1$", "")
  end
  return root .. path .. (query == "" and "" or (path:find("?", 1, true) and "&" or "?") .. query)
end

---@param ctx dsh.Context
---@param spec dsh.ProviderSpec
---@param model? dsh.Model
---@param request dsh.HttpRequest Its `url` is a path below the provider's base URL.
---@return dsh.HttpResponse response
---@return dsh.Credential credential
function endpoint.send(ctx, spec, model, request)
  local auth = require("llm.auth." .. (spec.auth or "key")) ---@type dsh.Auth
  local format = require("llm.formats." .. (model or spec).api) ---@type dsh.Format
  local headers = {}
  for _, given in ipairs({ format.headers or {}, request.headers or {}, spec.headers or {} }) do
    for name, value in pairs(given) do
      headers[name:lower()] = value
    end
  end
  request.headers = headers
  if auth.locate then
    request.url = endpoint.join(auth.locate(spec, request.url, model))
  else
    request.url = endpoint.join(spec.baseURL, request.url)
  end
  local credential = auth.authorize(ctx, spec, request, format)
  local response, err = http.request(request)
  if response and response.status < 300 then
    return response, credential
  end
  local fault = response
    and {
      status = response.status,
      retryAfterMs = response.retry_after_ms,
      url = request.url,
      reported = response:text(ERROR_BODY) or "",
    }
  error(require("llm.errors").explain(fault or err --[[@as table]], spec, credential), 0)
end

return endpoint
