-- counting words with `gmatch`
local text = ("read write openat close futex epoll_wait read read write mmap clone3 futex\n"):rep(400)
local counts = {}
for round = 1, 120 do
  for word in text:gmatch("[%w_]+") do counts[word] = (counts[word] or 0) + round % 3 end
end
print(counts.read, counts.clone3)
