-- writing nested tables as text
local function write(value, out)
  if type(value) ~= "table" then
    out[#out + 1] = type(value) == "string" and '"' .. value .. '"' or tostring(value)
    return out
  end
  local keys = {}
  for key in pairs(value) do keys[#keys + 1] = key end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  out[#out + 1] = "{"
  for _, key in ipairs(keys) do
    out[#out + 1] = key .. "="
    write(value[key], out)
    out[#out + 1] = ","
  end
  out[#out + 1] = "}"
  return out
end
local size = 0
for i = 1, 20000 do
  size = size + #table.concat(write({pid = i, comm = "nginx", fds = {3, 4, i % 90}, peer = {port = 443, up = true}}, {}))
end
print(size)
