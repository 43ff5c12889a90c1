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

-- Assignments add fields to an empty table, up to any number, and it may then turn into a list.
for _, count in ipairs{0, 1, 15, 16, 17, 40} do
  local source = {"local t, meta = {}, {} setmetatable(t, meta) meta.__index = {f1 = 'inherited'}"}
  for i = 1, count do source[#source + 1] = ("t.f%d = %d"):format(i, i) end
  local t = load(table.concat(source, " ") .. " t.f1 = nil t.gone = nil return t")()
  print(t.f1, t.f2, t.f17)
  show(t)
  t[1], t.f1 = "item", "again"
  show(t)
end
local guarded = setmetatable({}, {__newindex = function(_, key) print("refused", key) end})
guarded.x = 1
print(next(guarded), table.remove({}), table.remove{1, 2}, table.remove{[0] = "zero"})
print((function(...) local i = 3 return (select(1, ...)), (select(i, ...)), (select("#", ...)), (select(-1, ...)) end)("a", nil))
