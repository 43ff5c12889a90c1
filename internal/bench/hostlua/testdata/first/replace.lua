-- rewriting paths with `gsub`
local size = 0
for i = 1, 100000 do
  local path = "/proc/" .. i .. "/task/" .. i + 1 .. "/../status"
  path = path:gsub("/[^/]+/%.%./", "/"):gsub("%d+", function(digits) return "<" .. #digits .. ">" end)
  if path:find("task", 1, true) then size = size + #path:upper() end
end
print(size)
