--- Linux's constants, for the architecture that gtr runs on.
---
--- Each table maps names to numbers and back, in host code and in probes:
--- `linux.errno.ENOENT` is 2, and `linux.errno[2]` is "ENOENT". A number that has
--- several names maps to the usual one. A name that exists only on another architecture
--- is nil. In a probe, a name that exists on no architecture is an error.

---@alias linux.Names { [string]: integer, [integer]: string }

---@class linux
---@field errno linux.Names      ENOENT; also the kernel's own, such as ERESTARTSYS
---@field signal linux.Names     SIGKILL
---@field syscall linux.Names    openat, as strace spells them
---@field open linux.Names       O_CREAT
---@field at linux.Names         AT_FDCWD
---@field seek linux.Names       SEEK_END
---@field filetype linux.Names   S_IFDIR; compare these with `mode & S_IFMT`
---@field prot linux.Names       PROT_EXEC
---@field map linux.Names        MAP_SHARED
---@field madvise linux.Names    MADV_DONTNEED
---@field clone linux.Names      CLONE_THREAD
---@field capability linux.Names CAP_SYS_ADMIN
---@field poll linux.Names       POLLIN
---@field epoll linux.Names      EPOLLIN
---@field af linux.Names         AF_INET6
---@field sock linux.Names       SOCK_STREAM
---@field ipproto linux.Names    IPPROTO_TCP
---@field msg linux.Names        MSG_PEEK
---@field tcp_state linux.Names  TCP_ESTABLISHED
local linux = {}

local other = require(kernel.arch == "amd64" and "linux.arm64" or "linux.amd64")

--- Marks a table as a table of constants, so that the compiler rejects names that are not in it.
---@param names table
---@param abroad table the same constants on the other architecture
---@return table names
local function constants(names, abroad)
  local elsewhere = {}
  for key, value in pairs(abroad) do
    local name = type(key) == "number" and value or key
    if not names[name] then elsewhere[#elsewhere + 1] = name end
  end
  return setmetatable(names, { __constants = true, __elsewhere = table.concat(elsewhere, " ") })
end

for group, given in pairs(require("linux." .. kernel.arch)) do
  local names = {}
  for key, value in pairs(given) do
    names[key] = value
    if type(key) == "number" then names[value] = key end
  end
  linux[group] = constants(names, other[group] or {})
end
constants(linux, {})

-- In these sets the lowest bits are not separate flags. Together they hold one value, such as O_RDWR.
local choice_masks = { [linux.open] = linux.open.O_ACCMODE, [linux.map] = linux.map.MAP_TYPE, [linux.sock] = 0xf }

--- Returns the names of the flags that are set: `linux.flags(linux.open, 0x41)` is "O_WRONLY|O_CREAT".
--- Bits that have no name come last, in hexadecimal. For host code only.
---@param names linux.Names
---@param value integer
---@return string
function linux.flags(names, value)
  if type(names) ~= "table" or math.type(value) ~= "integer" then
    error("linux.flags takes one of the module's tables, and an integer", 2)
  end
  local mask = choice_masks[names] or 0
  local flags = {}
  for bits in pairs(names) do
    if type(bits) == "number" and bits > 0 and bits & mask == 0 then flags[#flags + 1] = bits end
  end
  -- Try the largest values first. O_SYNC includes the bit of O_DSYNC, and only O_SYNC should be named then.
  table.sort(flags, function(a, b) return a > b end)

  local words, rest = {}, value
  for _, bits in ipairs(flags) do
    if rest & bits == bits then
      table.insert(words, 1, names[bits])
      rest = rest & ~bits
    end
  end
  if mask ~= 0 and names[value & mask] then
    table.insert(words, 1, names[value & mask])
    rest = rest & ~mask
  end
  if rest ~= 0 then words[#words + 1] = string.format("0x%x", rest) end
  return #words > 0 and table.concat(words, "|") or names[0] or "0"
end

return linux
