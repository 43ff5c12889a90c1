--- bpftrace's histograms, made from the finer buckets of gtr's.

local types = require("bpftrace.types").public

local histogram = {}

--- A bound has a `label` if it is written with a suffix such as K, or could be.
---@alias bpftrace.Bound { n: integer, label?: string }
---@alias bpftrace.Row { low?: bpftrace.Bound, high?: bpftrace.Bound, count: integer }

--- Returns a function that gives the number of a value's row, and one that gives the bound above a row. Row 0 is for
--- negative values.
local function by_powers(bits)
  local per_power = 1 << bits
  local function row_of(n)
    if n < 0 then return 0 end
    local shift = 0
    while n >> shift >= 2 * per_power do shift = shift + 1 end
    return 1 + (shift << bits) + (n >> shift)
  end
  local function bound_above(row)
    if row <= 2 * per_power then return { n = row } end
    local shift, leading = (row >> bits) - 1, per_power + row % per_power
    return { n = leading << shift, label = (leading << shift % 10) .. ("KMGTPE"):sub(shift // 10, shift // 10) }
  end
  return row_of, bound_above
end

--- Is like `by_powers`. Row 0 is for values below the range.
local function by_steps(low, high, step)
  local KILO, MEGA = 1 << 10, 1 << 20
  local function row_of(n) return n < low and 0 or 1 + (math.min(n, high) - low) // step end
  local function bound_above(row)
    local n = low + row * step
    if n > high then return nil elseif step % KILO ~= 0 then return { n = n } end
    local short = n ~= 0 and (n % MEGA == 0 and n // MEGA .. "M" or n % KILO == 0 and n // KILO .. "K")
    return { n = n, label = short or tostring(n) }
  end
  return row_of, bound_above
end

--- Returns the rows from the first that has a count to the last.
---@param m bpftrace.Map
---@param buckets { min: integer, count: integer }[]
---@param divisor integer
---@return bpftrace.Row[]
function histogram.rows(m, buckets, divisor)
  local row_of, bound_above = by_powers(m.bits or 0)
  if m.kind == "lhist" then
    divisor, row_of, bound_above = 1, by_steps(m.min, m.max, m.step)
  end
  local counts, first, last, list = {}, math.maxinteger, -1, {}
  for _, bucket in ipairs(buckets) do
    local row = row_of(bucket.min)
    counts[row], first, last = (counts[row] or 0) + bucket.count, math.min(first, row), math.max(last, row)
  end
  for row = first, last do
    local low = row > 0 and bound_above(row - 1) or nil
    list[#list + 1] = { low = low, high = bound_above(row), count = (counts[row] or 0) // divisor }
  end
  return list
end

local function heading(low, high)
  if not low then return "(..., " .. (high.label or high.n) .. ")" end
  if not high then return "[" .. (low.label or low.n) .. ", ...)" end
  if not low.label and not high.label and high.n == low.n + 1 then return "[" .. low.n .. "]" end
  return "[" .. (low.label or low.n) .. ", " .. (high.label or high.n) .. ")"
end

-- bpftrace works out the bars in single precision, which decides the length of some.
local function single(x) return (string.unpack("f", string.pack("f", x))) end

--- Returns rows as lines with bars.
---@param list bpftrace.Row[]
---@return string
function histogram.text(list)
  local WIDTH, most, lines = 52, 1, {}
  for _, row in ipairs(list) do most = math.max(most, row.count) end
  for i, row in ipairs(list) do
    local bar = ("@"):rep(math.floor(single(single(single(row.count) / single(most)) * WIDTH)))
    lines[i] = ("%-16s%8d |%-52s|\n"):format(heading(row.low, row.high), row.count, bar)
  end
  return table.concat(lines)
end

--- Returns rows as a list in JSON.
---@param list bpftrace.Row[]
---@return string
function histogram.json(list)
  local items = {}
  for i, row in ipairs(list) do
    local low = row.low and '"min": ' .. types.int.json(row.low.n) .. ", " or ""
    local high = row.high and '"max": ' .. types.int.json(row.high.n - 1) .. ", " or ""
    items[i] = "{" .. low .. high .. '"count": ' .. row.count .. "}"
  end
  return "[" .. table.concat(items, ",") .. "]"
end

return histogram
