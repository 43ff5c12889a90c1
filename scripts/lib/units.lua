--- Sizes, times and results as people read them, for host code.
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

--- 1536 is "1.5K".
---@param bytes number
---@return string
function units.size(bytes) return scaled(bytes, 1024, { "", "K", "M", "G", "T", "P" }) end

--- 1500000 is "1.5ms".
---@param ns number
---@return string
function units.time(ns) return scaled(ns, 1000, { "ns", "us", "ms", "s" }) end

--- 1500000 is "1.500".
---@param ns number
---@return string
function units.ms(ns) return string.format("%.3f", ns / 1e6) end

--- A system call's result: -2 is "ENOENT".
---@param ret integer
---@return string
function units.result(ret) return ret < 0 and linux.errno[-ret] or tostring(ret) end

--- A signal's name, or its number.
---@param signal integer
---@return string
function units.signal(signal) return linux.signal[signal] or tostring(signal) end

return units
