--- bpftrace's maps, on gtr's maps and aggregations. The module `bpftrace` has the constructors.
---
--- A probe cannot read one of gtr's aggregations. If a script does, a count or a sum is a plain map, to which probes
--- add atomically. The others are then maps with an entry for each key and CPU.

local operations = require("bpftrace.operations")
local types = require("bpftrace.types").public

---@class bpftrace.MapOptions
---@field key? bpftrace.Type   nil for a map that has no keys
---@field value? bpftrace.Type for a plain map
---@field signed? boolean      whether an aggregation's values are
---@field read? boolean        whether probes read an aggregation
---@field bits? integer        `hist` has 2^bits buckets to each power of two
---@field min? integer         for `lhist`, as are `max` and `step`
---@field max? integer
---@field step? integer
---@field capacity? integer
---@field lru? boolean

---@class bpftrace.Map : bpftrace.MapOptions
---@field name string
---@field kind string
---@field number integer
---@field object table
---@field per_cpu boolean
---@field zeroed table<any, true> the keys that stay after `zero`

--- An entry of `avg` or `stats` has a count, and its value is the total. A histogram's value has gtr's buckets.
---@alias bpftrace.Entry { key: any, value: any, count?: integer }

local bt = {}
local by_object = {}
local maps = { public = bt, by_object = by_object, by_number = {} }

local NCPUS = operations.ncpus

-- A sum alone does not show whether anything was added to it.
local function aggregation_for(m)
  local by_kind = { count = count, sum = m.key and sum or stats, min = min, max = max, hist = hist, lhist = hist }
  return by_kind[m.kind] or stats
end

for _, kind in ipairs { "map", "count", "sum", "min", "max", "avg", "stats", "hist", "lhist" } do
  --- Returns gtr's map or aggregation for one of bpftrace's. In a plain map that has no keys, the key is 0.
  ---@param name string
  ---@param options? bpftrace.MapOptions
  bt[kind] = function(name, options)
    local m = { name = name, kind = kind, number = #maps.by_number + 1, zeroed = {} }
    for option_name, given in pairs(options or {}) do m[option_name] = given end
    m.value = m.value or m.signed and types.int or types.uint
    m.per_cpu = m.read == true and kind ~= "count" and kind ~= "sum"
    if kind == "map" or m.read then
      local keys = m.capacity or not m.key and 1 or nil
      local capacity = keys and keys * (m.per_cpu and NCPUS or 1)
      m.object = map { name = name, capacity = capacity, lru = m.lru, may_be_unused = true }
    else
      m.object = aggregation_for(m) {
        name = name, capacity = m.capacity, min = m.min, max = m.max, step = m.step, wrap = true,
      }
    end
    -- Probes capture this table, so it has only what they need.
    by_object[m.object] = { number = m.number, kind = kind, signed = m.signed, per_cpu = m.per_cpu }
    maps.by_number[m.number] = m
    return m.object
  end
end

local function combine(kind, a, b)
  if kind == "min" then return math.min(a, b) elseif kind == "max" then return math.max(a, b) end
  return a + b
end

--- Divides as C does.
---@param n integer
---@param divisor integer
---@param signed? boolean
function maps.divide(n, divisor, signed)
  if signed and n < 0 then return -operations.div(-n, divisor) end
  return operations.div(n, divisor)
end
local divide = maps.divide

local function in_own_order(m, n)
  return (m.kind == "min" or m.kind == "max") and not m.signed and operations.ordered(n) or n
end

--- Adds a value to an aggregation that probes read.
---@param n integer
function bt.add(object, key, n)
  local own = { key, cpu() }
  local old = object[own]
  if old then
    object[own] = { count = old.count + 1, value = combine(by_object[object].kind, old.value, n) }
  else
    object[own] = { count = 1, value = n }
  end
end

local function gather(object, key)
  local times, total = 0, 0
  for number = 0, NCPUS - 1 do
    local part = object[{ key, number }]
    if part then
      times, total = times + part.count, times == 0 and part.value or combine(by_object[object].kind, total, part.value)
    end
  end
  return times, total
end

--- Returns the value of such an aggregation.
---@return integer
function bt.get(object, key)
  local m, times, total = by_object[object], gather(object, key)
  if times == 0 then return 0 end
  return m.kind == "avg" and divide(total, times, m.signed) or in_own_order(m, total)
end

--- Returns whether a map has a key.
function bt.has_key(object, key)
  if by_object[object].per_cpu then return gather(object, key) > 0 end
  return object[key] ~= nil
end

--- Removes a key, and returns whether it was there.
function bt.delete(object, key)
  local found = bt.has_key(object, key)
  if by_object[object].per_cpu then
    for number = 0, NCPUS - 1 do object[{ key, number }] = nil end
  else
    object[key] = nil
  end
  return found
end

---@param m bpftrace.Map
---@return table<any, bpftrace.Entry>
local function merge_cpus(m)
  local by_key = {}
  for own, part in pairs(m.object) do
    -- Records inside a key are not the same table when they are equal, but their texts are.
    local key, text = own[1], m.key and m.key.json(own[1]) or ""
    local entry = by_key[text]
    if entry then
      entry.count, entry.value = entry.count + part.count, combine(m.kind, entry.value, part.value)
    else
      by_key[text] = { key = key, count = part.count, value = part.value }
    end
  end
  return by_key
end

---@param m bpftrace.Map
---@return bpftrace.Entry[]
local function entries_in(m, source)
  local entries, is_histogram = {}, m.kind == "hist" or m.kind == "lhist"
  local function add(key, v)
    if is_histogram then
      entries[#entries + 1] = { key = key, value = v:buckets(m.bits ~= nil) }
    elseif m.kind == "map" or math.type(v) then
      entries[#entries + 1] = { key = key, value = in_own_order(m, v) }
    else
      entries[#entries + 1] = { key = key, value = in_own_order(m, v.sum or v.value), count = v.count }
    end
  end
  if m.per_cpu then
    for _, entry in pairs(merge_cpus(m)) do add(entry.key, entry) end
  elseif m.key or m.kind == "map" or m.read then
    for key, v in pairs(source) do add(key, v) end
  else
    local v = value(source)
    if v and (m.kind ~= "count" or v ~= 0) and (math.type(v) or v.count > 0) then add(0, v) end
  end
  if next(m.zeroed) ~= nil then
    local present = {}
    for _, entry in ipairs(entries) do present[entry.key] = true end
    for key in pairs(m.zeroed) do
      if not present[key] then entries[#entries + 1] = { key = key, value = is_histogram and {} or 0, count = 0 } end
    end
  end
  return entries
end

--- Returns a map's entries, in no order.
---@param m bpftrace.Map
function maps.read(m) return entries_in(m, m.object) end

--- Returns a map's entries, and removes them.
---@param m bpftrace.Map
function maps.drain(m)
  local is_plain = m.kind == "map" or m.read
  local entries = entries_in(m, is_plain and m.object or drain(m.object))
  if is_plain then clear(m.object) end
  m.zeroed = {}
  return entries
end

--- Sets a map's values to zero, and keeps its keys.
---@param m bpftrace.Map
function maps.zero(m)
  if m.kind == "map" or m.read and not m.per_cpu then
    for key in pairs(m.object) do m.object[key] = m.value.zero end
  else
    for _, entry in ipairs(maps.drain(m)) do m.zeroed[entry.key] = true end
  end
end

return maps
