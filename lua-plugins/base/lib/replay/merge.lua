-- Joins what came from outside, in a recording, with what plugins make today.

---The outside items of `recorded` in their places, with the items of `today` in the places between and after.
---@generic T
---@param recorded T[]
---@param today T[]
---@param is_outside fun(item: T): any
---@return T[]
return function(recorded, today, is_outside)
  local merged, taken = {}, 0
  for _, item in ipairs(recorded) do
    local outside = is_outside(item)
    taken = taken + (outside and 0 or 1)
    merged[#merged + 1] = outside and item or today[taken]
  end
  return table.move(today, taken + 1, #today, #merged + 1, merged)
end
