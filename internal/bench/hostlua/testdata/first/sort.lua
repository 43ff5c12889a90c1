-- sorting records with a function
local rows, x = {}, 1
for i = 1, 100000 do
  x = x * 16807 % 2147483647
  rows[i] = {key = i, value = x % 50000}
end
table.sort(rows, function(a, b)
  if a.value ~= b.value then return a.value > b.value end
  return a.key < b.key
end)
print(rows[1].key, rows[50000].key, rows[100000].key)
