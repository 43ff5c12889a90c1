-- What generated programs start with. It hides only what Lua leaves open:
-- addresses, and the order of keys.
local function show(v, depth)
  if type(v) == "number" then
    return tostring(v)
  elseif type(v) == "string" then
    return (("%q"):format(v):gsub("0x%x%x%x%x%x%x%x%x+", "ADDRESS"))
  elseif type(v) == "table" and depth < 2 then
    local parts = {}
    for key, item in next, v do parts[#parts + 1] = show(key, depth + 1) .. "=" .. show(item, depth + 1) end
    table.sort(parts)
    return "{" .. table.concat(parts, ",") .. "}"
  end
  return (v == nil or type(v) == "boolean") and tostring(v) or type(v)
end

function emit(...)
  local parts = table.pack(...)
  for i = 1, parts.n do parts[i] = show(parts[i], 0) end
  print(table.concat(parts, " "))
  return ...
end

-- Lua 5.4.4 crashes if its stack moves during __concat.
collectgarbage("stop")
function roomy(v) table.unpack({}, 1, 100) return v end

function id(...) return ... end

-- Functions stop calling each other well before Lua's C stack is full.
local fuel
function refuel() fuel = 40 end
function spent() fuel = fuel - 1 return fuel < 0 end

-- Where two things are wrong with a call, either may be named.
function tersely(f, ...)
  local results = table.pack(pcall(f, ...))
  return table.unpack(results, 1, results[1] and results.n or 1)
end

function pause(...)
  if coroutine.isyieldable() then emit("resumed", coroutine.yield(...)) end
end

-- Lua 5.4.4 shows an error in coroutine.close to the handler of an xpcall that is gone.
local shutting = false
function shut(co)
  shutting = true
  local closed, problem = coroutine.close(co)
  shutting = false
  return closed, problem
end

function closer(name, fails)
  return setmetatable({}, {__close = function(_, problem)
    emit("close", name, problem)
    if fails and not shutting then error("closing " .. name) end
  end})
end

function steps(n, closing)
  return function(limit, i)
    pause("step", i)
    if i < limit then return i + 1, i * i end
  end, n % 4, 0, closing
end

local Box = {__name = "Box"}
function box(n) return setmetatable({n = n % 1000}, Box) end
local function unbox(v) return type(v) == "table" and (v.n or 0) or #tostring(v) end
for i, event in ipairs{"add", "sub", "mul", "div", "mod", "pow", "idiv", "unm",
                       "band", "bor", "bxor", "shl", "shr", "bnot", "concat"} do
  Box["__" .. event] = function(a, b)
    -- A string's operator is a C function, across which Lua cannot yield.
    if type(a) ~= "string" and event ~= "concat" then pause(event) end
    return box(unbox(a) * i - unbox(b))
  end
end
function Box.__eq(a, b) return unbox(a) % 3 == unbox(b) % 3 and "yes" end
function Box.__lt(a, b) return unbox(a) < unbox(b) or nil end
function Box.__le(a, b) pause("le") return unbox(a) <= unbox(b) and 0 end
function Box.__len(a) return a.n + 1 end
function Box.__call(a, ...) return a.n, ... end
function Box.__tostring(a) return "box" .. a.n end
function Box.__index(a, key) return key == "get" and function(self, ...) return self.n, ... end or a.n + #tostring(key) end
function Box.__newindex(a, key, v) emit("newindex", a.n, key, v) end
function Box.__pairs(a) return steps(a.n) end

gi, gs, ga = 7, "global", nil
