--- Keeps the address ranges that a process has mapped, as it maps and unmaps them whole or in part.
local mappings = {}

---@class mappings.Range
---@field from integer
---@field to integer   the address after its last byte
---@field time integer when it was mapped
---@field stack any    where it was mapped

--- A process's ranges are in a list, with the highest first. The kernel hands out addresses downwards, so most
--- changes are at the list's end.
---@alias mappings.List mappings.Range[]

local PAGE = kernel.page_size()

--- Returns the end of a range. The kernel maps and unmaps whole pages.
local function end_of(from, bytes) return from + (bytes + PAGE - 1) // PAGE * PAGE end

--- Returns the position of the first range that starts below an address.
---@param list mappings.List
---@param address integer
local function first_below(list, address)
  local low, high = 1, #list + 1
  while low < high do
    local middle = (low + high) // 2
    if list[middle].from < address then high = middle else low = middle + 1 end
  end
  return low
end

--- Takes some addresses out of the ranges that were mapped before a time.
---@param list mappings.List
---@param from integer
---@param bytes integer
---@param before integer
function mappings.remove(list, from, bytes, before)
  local to = end_of(from, bytes)
  local i = first_below(list, to)
  while from < to and list[i] and list[i].to > from do
    local range = list[i]
    if range.time < before then
      table.remove(list, i)
      for _, rest in ipairs { { to, range.to }, { range.from, from } } do
        if rest[1] < rest[2] then
          table.insert(list, i, { from = rest[1], to = rest[2], time = range.time, stack = range.stack })
          i = i + 1
        end
      end
    else
      i = i + 1
    end
  end
end

--- Adds a range in place of whatever was at its addresses.
---@param list mappings.List
---@param from integer
---@param bytes integer
---@param time integer
---@param stack any
function mappings.add(list, from, bytes, time, stack)
  local range = { from = from, to = end_of(from, bytes), time = time, stack = stack }
  mappings.remove(list, from, bytes, math.maxinteger)
  table.insert(list, first_below(list, range.to), range)
end

return mappings
