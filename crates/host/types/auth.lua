---@meta dsh.auth

--- Cloud credential chains, and the pieces of an OAuth sign-in. Tokens from a chain are kept until they
--- expire. A chain that finds nothing fails with `MISSING_CREDENTIAL`, and one that may pass later with
--- `TRANSPORT`.
---@class dsh.auth
local auth = {}

--- The region that AWS's variables and shared files name.
---@param profile? string
---@return string? region
---@return dsh.Failure? err
function auth.aws_region(profile) end

--- The SigV4 headers for a `POST`, with credentials from AWS's default chain.
---@param request { url: string, body: string, service: string, region: string, profile?: string }
---@return table<string, string>? headers
---@return dsh.Failure? err
function auth.sign_aws(request) end

--- The headers that authorize a request with Google's application default credentials.
---@param url string
---@return table<string, string>? headers
---@return dsh.Failure? err
function auth.sign_google(url) end

--- 256 random bits as URL-safe text, for a state, a nonce or a PKCE verifier.
---@return string
function auth.random() end

--- PKCE's `S256` challenge.
---@param verifier string
---@return string
function auth.challenge(verifier) end

--- The decoded query of a URL.
---@param url string
---@return table<string, string>
function auth.query(url) end

--- A JWT's claims. The signature is not checked: use it on tokens that came straight from their issuer.
---@param token string
---@return table? claims
function auth.claims(token) end

--- Listens for a browser's redirect on 127.0.0.1. Hold the listener in a `<close>` variable.
---@param port? integer Any free port if this is taken or not given.
---@return dsh.RedirectListener
function auth.listen(port) end

---@class dsh.RedirectListener
---@field port integer
local Listener = {}

--- Waits for the request that carries `state`, and returns its query. Bound the wait with `task.timeout`.
---@param state string
---@return table<string, string>
function Listener:redirect(state) end

return auth
