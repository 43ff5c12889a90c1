-- backtracking
local n, found = 9, 0
local function isFree(columns, row, column)
  for r = 1, row - 1 do
    local c = columns[r]
    if c == column or c - r == column - row or c + r == column + row then return false end
  end
  return true
end
local function place(columns, row)
  if row > n then
    found = found + 1
    return
  end
  for column = 1, n do
    if isFree(columns, row, column) then
      columns[row] = column
      place(columns, row + 1)
    end
  end
end
for _ = 1, 8 do place({}, 1) end
print(found)
