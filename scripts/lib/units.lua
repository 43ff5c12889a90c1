--- Formats sizes, times and results in a readable form. For host code only.
local linux = require("linux")

local units = {}

---@param n number
---@param step integer
---@param names string[]
local function scaled(n, step, names)
  local i = 1
  while math.abs(n) >= step and i < #names do n, i = n / step, i + 1 end
  return string.format(i == 1 and "%.0f%s" or "%.1f%s", n, names[i])
end

--- Formats a size in bytes: 1536 becomes "1.5K".
---@param bytes number
---@return string
function units.size(bytes) return scaled(bytes, 1024, { "", "K", "M", "G", "T", "P" }) end

--- Formats nanoseconds with a suitable unit: 1500000 becomes "1.5ms".
---@param ns number
---@return string
function units.time(ns) return scaled(ns, 1000, { "ns", "us", "ms", "s" }) end

--- Formats nanoseconds as milliseconds, without the unit: 1500000 becomes "1.500".
---@param ns number
---@return string
function units.ms(ns) return string.format("%.3f", ns / 1e6) end

--- Formats a system call's result, with errors by name: -2 becomes "ENOENT".
---@param ret integer
---@return string
function units.result(ret) return ret < 0 and linux.errno[-ret] or tostring(ret) end

--- Returns a signal's name, or its number as text if it has no name.
---@param signal integer
---@return string
function units.signal(signal) return linux.signal[signal] or tostring(signal) end

return units
