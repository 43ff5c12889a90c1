-- splitting lines with `find`, through an iterator
local function split(line)
  local from = 1
  return function()
    if from > #line then return nil end
    local comma = line:find(",", from, true) or #line + 1
    local field = line:sub(from, comma - 1)
    from = comma + 1
    return field
  end
end
local sum = 0
for i = 1, 100000 do
  for field in split("sda,8,0," .. i .. ",4096,write,0.25") do sum = sum + (tonumber(field) or 1) end
end
print(("%.2f"):format(sum))
