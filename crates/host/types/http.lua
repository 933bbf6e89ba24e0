---@meta dsh.http

--- HTTP requests. Connections are reused, proxy variables and `SSL_CERT_FILE` are honoured, and
--- loopback always goes direct. An error status is a response, not a failure.
---
--- ```lua
--- local response <close> = assert(http.request({ url = "https://example.com/api", json = { q = "lua" } }))
--- local answer = json.decode(assert(response:text()))
--- ```
---@class dsh.http
local http = {}

---@class dsh.HttpRequest
---@field url string A name and password in it are sent as basic authorization.
---@field method? string `POST` when there is a body, otherwise `GET`.
---@field headers? table<string, string>
---@field body? string
---@field json? any A body, encoded as JSON.
---@field form? table<string, string> A body, encoded as an HTML form.
---@field timeout_ms? number How long to wait for the response's headers. Default 60000.
---@field redirects? integer How many to follow. Default 5; with 0 the redirect itself is returned.
---@field public_only? boolean Fails with `PRIVATE_ADDRESS` in place of connecting to this machine or a private network.

--- Sends a request and returns when the response's headers have come. A redirect to another origin is
--- followed only by a `GET` or `HEAD`, and without the request's headers. A failure's code is
--- `INVALID_REQUEST`, `INVALID_CONFIG`, `CERTIFICATE`, `REDIRECT`, `TIMEOUT` or `TRANSPORT`.
---@param request dsh.HttpRequest
---@return dsh.HttpResponse? response
---@return dsh.Failure? err
function http.request(request) end

--- Percent-encodes text for use as one path segment or query value.
---@param text string
---@return string
function http.escape(text) end

---@class dsh.Url
---@field href string The whole of it, normalized.
---@field origin string The scheme, the host, and the port unless it is the default.
---@field scheme "http"|"https"
---@field host string
---@field port integer
---@field path string

--- Parses an `http` or `https` URL as `request` would.
---@param text string
---@param base? string What a relative URL starts from.
---@return dsh.Url? url
---@return dsh.Failure? err
function http.parse_url(text, base) end

--- A body as UTF-8 text.
---@param bytes string
---@param charset? string A label of the web's, such as `iso-8859-1`. Default UTF-8.
---@return string
function http.decode(bytes, charset) end

--- Hold it in a `<close>` variable, so that an error or a cancellation hangs up at once.
---@class dsh.HttpResponse
---@field status integer
---@field url string The address that answered, after redirects.
---@field headers table<string, string> By lower-case name; repeated ones are joined with commas.
---@field retry_after_ms? integer The wait that `Retry-After` or `retry-after-ms` asks for.
local Response = {}

--- Reads the whole body. It fails with `TOO_LARGE` past `limit` bytes (default 16 MiB) and with
--- `TIMEOUT` after `timeout_ms` (default 60000).
---@param options? { limit?: integer, timeout_ms?: number }
---@return string? body
---@return dsh.Failure? err
function Response:text(options) end

---@class dsh.EventDecoding
---@field keep_nulls? boolean Otherwise null fields are left out.
---@field skip? string[] Top-level fields that are not worth the time to decode.

---@class dsh.HttpEvents
---@field [integer] any Each event's data: decoded if it is a JSON object or array, else a string.
---@field names table<integer, string> The names of the events that have one, by position.
---@field bytes integer The size of their data.

--- Waits for the next server-sent events (or AWS event stream frames) and returns all that have
--- come, or nothing at the end of the stream. Comments do not end the wait. An event may have up to
--- 16 MiB. A body of JSON or HTML fails with `NOT_A_STREAM`.
---@param timeout_ms? number Default 60000.
---@param options? dsh.EventDecoding
---@return dsh.HttpEvents? events
---@return dsh.Failure? err
function Response:events(timeout_ms, options) end

--- Ends an event stream whose last event has come, and keeps the connection for the next request.
function Response:release() end

--- Hangs up, unless the body has been read or released.
function Response:close() end

return http
