-- a recursive-descent parser
local text, at = ("(1+22*(3-4))*2+"):rep(200) .. "5", 1
local sum
local function atom()
  local digits = text:match("^%d+", at)
  if digits then
    at = at + #digits
    return tonumber(digits)
  end
  at = at + 1
  local inner = sum()
  at = at + 1
  return inner
end
local function product()
  local value = atom()
  while text:sub(at, at) == "*" do
    at = at + 1
    value = value * atom()
  end
  return value
end
function sum()
  local value = product()
  while true do
    local sign = text:sub(at, at)
    if sign ~= "+" and sign ~= "-" then return value end
    at = at + 1
    value = value + (sign == "+" and 1 or -1) * product()
  end
end
local total = 0
for _ = 1, 300 do
  at = 1
  total = total + sum()
end
print(("%d"):format(total))
