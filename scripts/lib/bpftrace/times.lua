--- Formats times as bpftrace does, which is by the GNU C library's strftime.

local times = {}

--- For each function of bpftrace's, the conversions that mean something else to gtr's strftime, or nothing.
--- Each has gtr's conversion, and the flag that it implies.
local CONVERSIONS = {
  time = { k = { "%H", "_" }, l = { "%I", "_" } },
  strftime = { k = { "%N" }, l = { "%3N" }, f = { "%f" } },
}
local SHARED = "^[aAbBcCdDeFgGhHIjmMnprRsStTuUVwWxXyYzZ%%]$"

--- Applies a flag, which says how to pad a number, or asks for capitals.
local function flagged(text, flag)
  if flag == "" then return text elseif flag == "^" then return text:upper() end
  local padding, digits = text:match("^([0 ]-)([1-9]?%d)$")
  if not padding then padding, digits = text:match("^(0*)(%d+)$") end
  if not padding then return text end
  return (flag == "_" and " " or flag == "0" and "0" or ""):rep(#padding) .. digits
end

--- Returns a time from `now()` as text. A conversion that does not exist stays as it is.
---@param name "time"|"strftime" the function of bpftrace's that has the format
---@param format string
---@param ns integer
---@return string
function times.format(name, format, ns)
  return (format:gsub("%%([-_0^]?)[EO]?(.)", function(flag, letter)
    if letter == "P" then return strftime("%p", ns):lower() end
    local conversion = CONVERSIONS[name][letter] or letter:find(SHARED) and { "%" .. letter }
    return conversion and flagged(strftime(conversion[1], ns), flag ~= "" and flag or conversion[2] or "")
  end))
end

return times
