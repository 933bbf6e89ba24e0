---@meta dsh.html

---Text from users, models and tools, made fit to put in a page.
---@class dsh.html
local html = {}

---For an element's content, or a quoted attribute.
---@param text string
---@return string
function html.escape(text) end

---Renders Markdown. HTML in it stays text, images become links, and only `http` and `https` links lead anywhere.
---@param text string
---@return string
function html.from_markdown(text) end

return html
