--- Formats sizes, times and results in a readable form. For host code only.
local linux, native = require("linux"), require("gtr.columns")

local units = {}

--- Formats a size in bytes: 1536 becomes "1.5K".
---@type fun(bytes: number): string
units.size = native.size

--- Formats nanoseconds with a suitable unit: 1500000 becomes "1.5ms".
---@type fun(ns: number): string
units.time = native.time

--- Formats nanoseconds as milliseconds, without the unit: 1500000 becomes "1.500".
---@type fun(ns: number): string
units.ms = native.ms

--- Formats a system call's result, with errors by name: -2 becomes "ENOENT".
---@param ret integer
---@return string
function units.result(ret) return ret < 0 and linux.errno[-ret] or tostring(ret) end

--- Returns a signal's name, or its number as text if it has no name.
---@param signal integer
---@return string
function units.signal(signal) return signal >= 1 and signal <= 64 and syscall.signal(signal) or tostring(signal) end

native.pure[units.result], native.pure[units.signal] = true, true

return units
