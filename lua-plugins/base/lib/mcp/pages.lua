-- Reads every page of a server's list, within limits. An item without a name is passed over.
local task = require("dsh.task")

local MAX_PAGES, MAX_ITEMS = 100, 5000

---@param peer dsh.McpServer|mcp.Link
---@param method string
---@param key string
---@return table[]? items
---@return dsh.Failure? err
local function pages(peer, method, key)
  local items, cursor = {}, nil
  for _ = 1, MAX_PAGES do
    local page, err = peer:request(method, { cursor = cursor })
    if not page then
      return nil, err
    end
    for _, item in ipairs(type(page[key]) == "table" and page[key] or {}) do
      items[#items + 1] = type(item) == "table" and type(item.name) == "string" and item or nil
    end
    cursor = page.nextCursor
    if #items > MAX_ITEMS then
      break
    elseif type(cursor) ~= "string" then
      return items
    end
  end
  return nil,
    task.failure("TOO_LARGE", ("it lists over %d %s, or %d pages"):format(MAX_ITEMS, key, MAX_PAGES))
end

return pages
