-- What a generated program needs of gtr, in plain Lua. It is run by Lua 5.4 and
-- by gtr's host runtime, and returns the functions that drive a trial.

local write = io.write
local strings, states = {}, {}

--- Returns a value as text that is the same for equal values.
local function show(value)
  if type(value) == "string" then
    return "'" .. value:gsub(".", function(c) return ("%02x"):format(c:byte()) end) .. "'"
  elseif type(value) ~= "table" then
    return tostring(value)
  end
  local fields = {}
  for key, field in pairs(value) do
    fields[#fields + 1] = key .. "=" .. show(field)
  end
  table.sort(fields)
  return "{" .. table.concat(fields, ",") .. "}"
end

local function copy(value)
  if type(value) ~= "table" then
    return value
  end
  local copied = {}
  for key, field in pairs(value) do
    copied[key] = copy(field)
  end
  return copied
end

--- Returns what m[k] gives for a record: a copy, through which m[k].field = v reaches the original.
local function entry(stored)
  local seen = copy(stored)
  return setmetatable({}, {
    __index = seen,
    __newindex = function(_, key, value) stored[key] = copy(value) end,
    __len = function() return #seen end,
    __pairs = function() return next, seen end,
  })
end

function map(options)
  local values = {}
  states[options.name] = function(lines)
    for key, value in pairs(values) do
      lines[#lines + 1] = ("%s[%s] = %s\n"):format(options.name, key, show(value))
    end
  end
  return setmetatable({}, {
    __index = function(_, key)
      local value = values[show(key)]
      return type(value) == "table" and entry(value) or value
    end,
    __newindex = function(_, key, value) values[show(key)] = copy(value) end,
  })
end

function shared(fields, options)
  states[options.name] = function(lines) lines[#lines + 1] = ("%s = %s\n"):format(options.name, show(fields)) end
  return fields
end

function print(...)
  for i = 1, select("#", ...) do
    write(show((select(i, ...))), " ")
  end
  write("\n")
end

function str(address) return strings[address] end
buf = str

--- Returns the args of a firing.
local function arguments(bytes, text, ...)
  strings[1], strings[2] = bytes, text
  local args = { ... }
  table.move({ 1, #bytes, 2 }, 1, 3, #args + 1, args)
  return args
end

local function show_states()
  local lines = {}
  for _, list in pairs(states) do
    list(lines)
  end
  table.sort(lines)
  write(table.concat(lines))
end

--- Returns one function that fires the probe, or with no inputs shows the states.
--- To freeze it freezes all that the two have in common.
return function(probe)
  return function(...)
    if ... then
      probe(arguments(...))
    else
      show_states()
    end
  end
end
