--- How bpftrace shows a value of each type, as text and in JSON. The module `bpftrace` has the types.

local times = require("bpftrace.times")

---@class bpftrace.Type
---@field id integer                what a probe sends to name it
---@field text fun(v: any): string
---@field json fun(v: any): string
---@field zero any                  what an unset value is
---@field size? integer             for C data, whose value is a string of that many bytes

---@class bpftrace.types
local bt = {}
local types = { public = bt, by_id = {} }

local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }

local function escape(c) return ESCAPES[c] or ("\\u%04x"):format(c:byte()) end

--- Returns a string in JSON. Bytes that are not UTF-8 become the characters with those numbers.
---@param s string
---@return string
function types.quote(s)
  return '"' .. s:gsub(utf8.len(s) and '[%c"\\]' or '[%c"\\\128-\255]', escape) .. '"'
end

---@return bpftrace.Type
local function new(zero, text, json)
  local T = { id = #types.by_id + 1, zero = zero, text = text }
  T.json = json or function(v) return types.quote(text(v)) end
  types.by_id[T.id] = T
  return T
end

local function unsigned(n)
  if n >= 0 then return tostring(n) end
  local tens = (n >> 1) // 5
  return tens .. n - 10 * tens
end

-- A reader that takes numbers as doubles would round the others, so those are strings.
local function number_in_json(text, n, is_unsigned)
  local bits = is_unsigned and n or math.abs(n)
  while bits >> 53 ~= 0 and bits & 1 == 0 do bits = bits >> 1 end
  return bits >> 53 == 0 and text or '"' .. text .. '"'
end

local function unsigned_in_json(n) return number_in_json(unsigned(n), n, true) end

bt.int = new(0, tostring, function(n) return number_in_json(tostring(n), n) end)
bt.uint = new(0, unsigned, unsigned_in_json)
bt.pointer = new(0, function(n) return ("0x%x"):format(n) end, unsigned_in_json)
bt.bool = new(false, tostring, tostring)
bt.string = new("", tostring)
--- A string of the script's own, whose escape sequences may reach the terminal.
bt.styled = new("", tostring)
bt.inet = new(false, function(address) return address or "" end)

--- Returns the type of a value that a probe has sent, and the value itself.
---@return bpftrace.Type, any
function types.of(v)
  if type(v) == "table" then return types.by_id[v.type], v.value end
  return math.type(v) and bt.int or type(v) == "boolean" and bt.bool or bt.string, v
end

local function buffer(pattern, format, trim)
  local function replace(c) return format:format(c:byte()) end
  return new("", function(bytes) return (bytes:gsub(pattern, replace):sub(1, trim)) end, function(bytes)
    local codes = {}
    for i = 1, #bytes do codes[i] = string.unpack("i1", bytes, i) end
    return "[" .. table.concat(codes, ",") .. "]"
  end)
end

bt.buffer = buffer("[^ -~]", "\\x%02x", -1)
bt.escaped = buffer(".", "\\x%02x", -1)
bt.hex = buffer(".", "%02x ", -2)

bt.macaddr = new(("\0"):rep(6), function(bytes) return ("%02X:%02X:%02X:%02X:%02X:%02X"):format(bytes:byte(1, 6)) end)
bt.timestamp = new(false, function(time) return time and times.format("strftime", time[1], time[2]) or "" end)
bt.cgroup_path = new(false, function(where) return where and where:find("^/") and "unified:" .. where or "" end)

bt.username = new(0, function(id)
  for line in io.lines("/etc/passwd") do
    local name, number = line:match("^([^:]*):[^:]*:(%d+)")
    if tonumber(number) == id then return name end
  end
  return ""
end)

bt.symbol = new(false, function(text)
  if not text or text == "0x0" then return "0" end
  local frame = frame_of(text)
  return frame and frame.name or text
end)

bt.stack = new(false, function(stack)
  local lines = { "\n" }
  for frame in tostring(stack or ""):gmatch("[^\n]+") do
    local name, offset = frame:match("^(.*)%+(0x%x+)$")
    if name or not frame:find("^[0[]") then frame = (name or frame) .. "+" .. tonumber(offset or 0) end
    lines[#lines + 1] = "        " .. frame .. "\n"
  end
  return table.concat(lines)
end)

local function stack_of(show)
  return new(false, function(stack)
    local lines = { "\n" }
    for _, frame in ipairs(stack and stack:frames() or {}) do
      if frame.addr and not frame.inlined and frame.name ~= "[incomplete]" then lines[#lines + 1] = show(frame) end
    end
    return table.concat(lines)
  end)
end

bt.stack_raw = stack_of(function(frame) return ("%x\n"):format(frame.addr) end)
bt.stack_perf = stack_of(function(frame)
  local in_file = frame.addr >= 0 and " (" .. (frame.path or frame.module or "[unknown]") .. ")" or ""
  return ("\t%x %s%s%s\n"):format(frame.addr, frame.name, frame.offset and "+" .. frame.offset or "", in_file)
end)

--- Returns the type of an enum, given its constants by their values.
---@param names table<integer, string>
function bt.enum(names)
  return new(0, function(n) return names[n] or unsigned(n) end, unsigned_in_json)
end

--- Returns the type of something that has parts. `each` calls a function with the type, the value and the
--- name of each part.
local function compound(zero, each, open, separator, close)
  local has_names = open == "{ "
  local function shown(how, before, between, after)
    return function(v)
      local parts = {}
      each(v, function(T, part, name)
        local label = how == "text" and "." .. tostring(name) .. " = " or types.quote(tostring(name)) .. ": "
        parts[#parts + 1] = (has_names and label or "") .. T[how](part)
      end)
      return has_names and #parts == 0 and "{}" or before .. table.concat(parts, between) .. after
    end
  end
  local json = has_names and shown("json", "{", ", ", "}") or shown("json", "[", ",", "]")
  return new(zero, shown("text", open, separator, close), json)
end

--- Returns the type of a tuple.
---@param items bpftrace.Type[]
function bt.tuple(items)
  local zero = {}
  for i, T in ipairs(items) do zero[i] = T.zero end
  return compound(zero, function(v, visit)
    for i, T in ipairs(items) do visit(T, v[i]) end
  end, "(", ", ", ")")
end

--- Returns the type of a record.
---@param fields { [1]: string, [2]: bpftrace.Type }[]
function bt.record(fields)
  local zero = {}
  for _, field in ipairs(fields) do zero[field[1]] = field[2].zero end
  return compound(zero, function(v, visit)
    for _, field in ipairs(fields) do visit(field[2], v[field[1]], field[1]) end
  end, "{ ", ", ", " }")
end

local function sized(size, T)
  T.size, T.zero = size, ("\0"):rep(size)
  return T
end

local function decoded(size, T, decode)
  local function shown(how) return function(bytes) return T[how](decode(bytes)) end end
  return sized(size, new("", shown("text"), shown("json")))
end

--- Returns the type of an integer in C data.
---@param format string as for `string.unpack`
---@param T bpftrace.Type
function bt.packed(format, T)
  return decoded(string.packsize(format), T, function(bytes)
    local n = string.unpack("<" .. format, bytes)
    if T == bt.bool then return n ~= 0 end
    return n
  end)
end

--- Returns the type of a bitfield that starts `offset` bits into its first byte.
---@param offset integer
---@param width integer
function bt.bitfield(offset, width)
  local bits = require("bpftrace.operations").bits
  return decoded((offset + width + 7) // 8, bt.uint, function(bytes) return bits(bytes, offset, width) end)
end

--- Returns the type of an array of chars in C data.
---@param size integer
function bt.chars(size)
  return decoded(size, bt.string, function(bytes) return bytes:match("^[^\0]*") end)
end

--- Returns the type of C data that bpftrace does not show.
---@param size integer
function bt.opaque(size)
  local function null() return "null" end
  return sized(size, new("", null, null))
end

--- Returns the type of an array.
---@param length integer
---@param T bpftrace.Type
function bt.array(length, T)
  return sized(length * T.size, compound("", function(bytes, visit)
    for i = 0, length - 1 do visit(T, bytes:sub(i * T.size + 1, (i + 1) * T.size)) end
  end, "[", ",", "]"))
end

--- Returns the type of a struct or a union, given its size and each member's name, offset and type.
---@param members { size: integer, [integer]: { [1]: string, [2]: integer, [3]: bpftrace.Type } }
function bt.struct(members)
  return sized(members.size, compound("", function(bytes, visit)
    for _, member in ipairs(members) do
      local name, offset, T = table.unpack(member)
      visit(T, bytes:sub(offset + 1, offset + T.size), name)
    end
  end, "{ ", ", ", " }"))
end

return types
