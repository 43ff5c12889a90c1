-- Tables from a constructor with only named fields are stored in a way of their own, until they
-- need another key.
local function point(x, y) return {x = x, y = y} end
local function show(t)
  local parts = {}
  for key, value in pairs(t) do parts[#parts + 1] = tostring(key) .. "=" .. tostring(value) end
  table.sort(parts)
  print(#t, rawlen(t), t[1], t[0], ipairs(t)(t, 0), table.concat(parts, " "))
  for i, item in ipairs(t) do print(i, item) end
end

local p = point(1, nil)
show(p)
p.y, p.x, p.z = 2, nil, nil
show(p)
table.insert(p, "item")
p.x = 3
show(p)
show{same = 1, same = 2}
print(pcall(next, point(1, 2), 1))

-- One expression meets tables with the field in different places, or without it.
for _, t in ipairs{point(1, 2), {y = 3, x = 4}, {z = 5}, {6}, point(7, 8)} do
  t.x = (t.x or 0) + 10
  print(t.x, t.y)
end

-- A field that is nil is absent, for the metamethods.
local logged = setmetatable(point(1, nil), {__index = {y = "inherited"}, __newindex = function(_, key) print("new", key) end})
logged.x, logged.y = 5, 6
print(logged.x, logged.y, rawget(logged, "y"), getmetatable(point(1, 2)), setmetatable(logged, nil).y)

-- A table becomes a metatable in the middle of its own traversal.
local class, seen = {a = 1, b = 2, __len = function() return 9 end}, 0
for key in pairs(class) do
  if key ~= "__len" then class[key] = nil end
  seen = seen + #setmetatable({}, class)
end
print(seen)
print(load("return x", "chunk", "t", point("global"))(), (("x y"):gsub("%a", point("a", "b"))))
