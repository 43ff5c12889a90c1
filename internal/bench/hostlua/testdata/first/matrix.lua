-- multiplying matrices
local n = 220
local function matrix(fill)
  local rows = {}
  for i = 1, n do
    rows[i] = {}
    for j = 1, n do rows[i][j] = fill(i, j) end
  end
  return rows
end
local a, b = matrix(function(i, j) return (i + j) / 8 end), matrix(function(i, j) return (i - j) / 4 end)
local c = matrix(function(i, j)
  local sum, row = 0, a[i]
  for k = 1, n do sum = sum + row[k] * b[k][j] end
  return sum
end)
print(("%.2f"):format(c[17][191]))
