--- Writes what bpftrace writes, as text or as its JSON.

local histogram = require("bpftrace.histogram")
local maps = require("bpftrace.maps")
local types = require("bpftrace.types")

local out = {}

local JSON = output.is_json()
local bt, quote = types.public, types.quote

local function record(kind, data) output.write('{"type": "' .. kind .. '", "data": ' .. data .. "}\n") end

--- Writes the script's own text. `ending` follows it, except in JSON.
---@param kind string
---@param text string
---@param ending? string
function out.text(kind, text, ending)
  if JSON then record(kind, quote(text)) else output.write(text .. (ending or "")) end
end

--- Is `text` for what may come from a traced program, and must not act on the terminal.
---@param kind string
---@param text string
---@param ending? string
function out.traced(kind, text, ending)
  if JSON then record(kind, quote(text)) else printf("%s%s", text, ending or "") end
end

--- Writes a line to standard error.
---@param message string
function out.complain(message)
  io.stderr:write((message:gsub("[%c]", function(c) return c ~= "\t" and ("\\x%02x"):format(c:byte()) or c end)), "\n")
end

--- Each format that has been used, as its conversions with the text before each, and the text after the last.
---@type table<string, { verbs: string[], tail: string }>
local formats = setmetatable({}, {
  __index = function(known, format)
    local verbs, start = {}, 1
    for letter, after in format:gmatch("%%[^%a%%]*([%a%%])()") do
      if letter ~= "%" then verbs[#verbs + 1], start = format:sub(start, after - 1), after end
    end
    known[format] = { verbs = verbs, tail = format:sub(start):format() }
    return known[format]
  end,
})

local function apply(verb, v)
  local letter = verb:sub(-1)
  if letter == "s" then
    local T, plain = types.of(v)
    return verb:format(T.text(plain))
  elseif letter ~= "u" then
    return verb:format(v)
  end
  if v < 0 then return (verb:gsub("%%(%-?)0?(%d*)u$", "%%%1%2s")):format(bt.uint.text(v)) end
  return (verb:sub(1, -2) .. "d"):format(v)
end

--- Returns the text for a format and its arguments, which are in a list from a position on.
---@param list table
---@param first integer
---@return string
function out.format(list, first)
  local format, parts = formats[list[first]], {}
  for i, verb in ipairs(format.verbs) do parts[i] = apply(verb, list[first + i]) end
  return table.concat(parts) .. format.tail
end

--- Writes what `format` returns.
---@param list table
---@param first integer
function out.printf(list, first)
  if JSON then return out.text("printf", out.format(list, first)) end
  local format = formats[list[first]]
  for i, verb in ipairs(format.verbs) do
    local T, v = types.of(list[first + i])
    if T == bt.styled then
      output.write(verb:format(v))
    else
      printf(verb, verb:sub(-1) == "s" and T.text(v) or v)
    end
  end
  output.write(format.tail)
end

--- Writes a value that a probe has printed.
function out.value(sent)
  local T, v = types.of(sent)
  if JSON then return record("value", T.json(v)) end
  out[T == bt.styled and "text" or "traced"]("value", T.text(v), "\n")
end

--- Writes the message of `errorf` or `warnf`.
---@param severity "error"|"warn"
---@param place string
---@param message string
function out.report(severity, place, message)
  if not JSON then
    return out.complain(place .. (severity == "error" and ": ERROR: " or ": WARNING: ") .. message:gsub("\n$", ""))
  end
  local file, line, column = place:match("^(.*):(%d+):(%d+)")
  output.write(('{"type": "%sf", "msg": %s, "filename": %s, "line": %s, "col": %s}\n')
    :format(severity, quote(message), quote(file), line, column))
end

--- Says how many probes are attached.
---@param probes integer
function out.attached(probes)
  if not JSON then return out.complain("Attached " .. probes .. (probes == 1 and " probe" or " probes")) end
  output.write(('{"type": "attached_probes", "count": %d, "data": {"probes": %d}}\n'):format(probes, probes))
end

--- Sets the maps at the end apart from what came before. Even an empty write keeps gtr's own objects out of the JSON.
function out.finish()
  output.write(JSON and "" or "\n\n")
end

local function key_precedes(a, b)
  if type(a) ~= "table" then
    return type(a) == type(b) and (type(a) == "string" or type(a) == "number") and a < b
  end
  for i = 1, #a do
    if key_precedes(a[i], b[i]) then return true elseif key_precedes(b[i], a[i]) then return false end
  end
  return false
end

--- Returns the signed number by which an entry is sorted, or 0 if it is sorted by its key.
---@param m bpftrace.Map
---@param entry bpftrace.Entry
local function rank(m, entry)
  local n = entry.value
  if m.kind == "hist" or m.kind == "lhist" then
    n = 0
    for _, bucket in ipairs(entry.value) do n = n + bucket.count end
  elseif not math.type(n) or m.value == bt.pointer then
    return 0
  elseif m.kind == "avg" or m.kind == "stats" then
    n = maps.divide(n, math.max(entry.count, 1), m.signed)
  end
  local is_unsigned = m.value == bt.uint or m.kind == "min" or m.kind == "max"
  return is_unsigned and n ~ math.mininteger or n
end

--- Returns an entry's value as text or as JSON.
---@param m bpftrace.Map
---@param entry bpftrace.Entry
---@param divisor integer
local function shown(m, entry, divisor)
  local how, T, v = JSON and "json" or "text", m.value, entry.value
  if m.kind == "hist" or m.kind == "lhist" then return histogram[how](histogram.rows(m, v, divisor)) end
  if m.kind == "avg" or m.kind == "stats" then v = maps.divide(v, math.max(entry.count, 1), m.signed) end
  if T == bt.int or T == bt.uint then v = maps.divide(v, divisor, T == bt.int) end
  if m.kind ~= "stats" then return T[how](v) end
  local form = JSON and '{"count": %d, "average": %s, "total": %s}' or "{ .count = %d, .average = %s, .total = %s }"
  return form:format(entry.count, T[how](v), T[how](entry.value))
end

local function key_text(m, key)
  local text = m.key.text(key)
  return text:match("^%((.*)%)$") or text
end

local JSON_KINDS = { hist = "hist", lhist = "hist", avg = "stats", stats = "stats" }

--- Writes a map, with the largest values last.
---@param m bpftrace.Map
---@param entries bpftrace.Entry[]
---@param top? integer how many to show, unless it is 0
---@param divisor? integer
function out.map(m, entries, top, divisor)
  local is_histogram = JSON_KINDS[m.kind] == "hist"
  if #entries == 0 then
    if m.key or is_histogram then return end
    entries = { { key = 0, value = m.value.zero, count = 0 } }
  end
  for _, entry in ipairs(entries) do entry.rank = rank(m, entry) end
  table.sort(entries, function(a, b)
    if a.rank ~= b.rank then return a.rank < b.rank end
    return key_precedes(a.key, b.key)
  end)
  local members = {}
  for i = top and top > 0 and math.max(#entries - top + 1, 1) or 1, #entries do
    local key, text = m.key and key_text(m, entries[i].key), shown(m, entries[i], math.max(divisor or 1, 1))
    if JSON then
      members[#members + 1] = key and quote((key:gsub(" ", ""))) .. ": " .. text or text
    else
      printf("%s%s%s\n", key and m.name .. "[" .. key .. "]" or m.name, is_histogram and ":\n" or ": ", text)
    end
  end
  if JSON then
    local data = m.key and "{" .. table.concat(members, ", ") .. "}" or members[1]
    record(JSON_KINDS[m.kind] or "map", "{" .. quote(m.name) .. ": " .. data .. "}")
  end
end

return out
