-- Azure OpenAI: a resource's endpoint, a deployment in place of a model, and a key in `api-key`.

local http = require("dsh.http")
local key = require("llm.auth.key")
local task = require("dsh.task")

---@param spec dsh.ProviderSpec
---@return dsh.Failure
local function no_endpoint(spec)
  local message = "%s needs its resource's URL: set AZURE_OPENAI_ENDPOINT, or the provider's `baseURL`"
  return task.failure("INVALID_CONFIG", message:format(spec.id))
end

---@type dsh.Auth
return {
  login = key.login,
  logout = key.logout,

  check = function(ctx, spec)
    local origin, err = key.check(ctx, spec)
    if origin and not spec.baseURL then
      return nil, no_endpoint(spec)
    end
    return origin, err
  end,

  -- The portal shows a resource's URL with any of several paths, so only what precedes them counts.
  locate = function(spec, path, model)
    local url = spec.baseURL or error(no_endpoint(spec))
    local root = url:gsub("%?.*", ""):gsub("([^/])/openai%f[/%z].*", "%1"):gsub("/+$", "") .. "/openai"
    local version = spec.apiVersion or url:match("[?&]api%-version=([^&]+)")
    if not version or version == "v1" then
      return root .. "/v1", path
    end
    local deployment = model and path == "/chat/completions" and "/deployments/" .. http.escape(model.id)
      or ""
    return root, deployment .. path .. "?api-version=" .. http.escape(version)
  end,

  authorize = function(ctx, spec, request)
    return key.attach(ctx, spec, request, "api-key")
  end,
}
