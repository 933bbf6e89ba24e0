-- The text of a message or a result, without its reasoning, calls and images.

---@param blocks dsh.Block[]
---@param separator? string A line break by default. A reply's blocks are pieces of one text, and take "".
---@return string
return function(blocks, separator)
  local texts = {}
  for _, block in ipairs(blocks) do
    texts[#texts + 1] = block.type == "text" and block.text or nil
  end
  return table.concat(texts, separator or "\n")
end
