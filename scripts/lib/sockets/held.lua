--- Reads from /proc which sockets a process holds. For host code only.
local linux = require("linux")

local held = {}

---@class sockets.Owner
---@field pid integer
---@field comm string

local function contents(name)
  local file = io.open(name)
  if not file then return "" end
  local text = file:read("a")
  file:close()
  return text or ""
end

--- Returns the access mode of each of a process's open files, by inode number. It leaves out the files on mounted
--- file systems, because their inode numbers may equal those of other processes' sockets.
---@param process string the process's folder in /proc
---@return table<integer, integer> modes
---@return table<integer, boolean> portless true for the files that are known not to be internet sockets
local function unmounted_files(process)
  local mounted, modes, portless = {}, {}, {}
  for id in ("\n" .. contents(process .. "/mountinfo")):gmatch("\n(%d+)") do mounted[id] = true end
  for fd = 0, (tonumber(contents(process .. "/status"):match("FDSize:%s*(%d+)")) or 0) - 1 do
    local info = contents(process .. "/fdinfo/" .. fd)
    local flags, mount, inode = info:match("flags:%s*(%d+)%s+mnt_id:%s*(%d+)%s+ino:%s*(%d+)")
    if mount and not mounted[mount] then
      inode = tonumber(inode)
      modes[inode] = tonumber(flags, 8) & linux.open.O_ACCMODE
      -- These lines mark a Unix socket, an eventfd and an epoll instance.
      portless[inode] = (info:find("\nscm_fds:") or info:find("\neventfd%-count:") or info:find("\ntfd:")) ~= nil
    end
  end
  return modes, portless
end

local function add_sockets(pid, owners)
  local process = "/proc/" .. pid
  local owner = { pid = pid, comm = contents(process .. "/comm"):sub(1, -2):sub(1, 15) }
  local modes, portless = unmounted_files(process)
  local may_have_ports = false
  for inode, mode in pairs(modes) do
    -- A socket is always open for both reading and writing, which a pipe is not.
    if mode == linux.open.O_RDWR then
      owners[inode], may_have_ports = owners[inode] or owner, may_have_ports or not portless[inode]
    end
  end
  for child in contents(process .. "/task/" .. pid .. "/children"):gmatch("%d+") do
    may_have_ports = add_sockets(tonumber(child), owners) or may_have_ports
  end
  return may_have_ports
end

--- Returns the owners of the sockets that a process and its descendants have open, by inode number.
---@param pid integer
---@return table<integer, sockets.Owner> owners
---@return boolean may_have_ports if false, held.each_port would read the namespace's every socket and find none
function held.sockets(pid)
  local owners = {}
  return owners, add_sockets(pid, owners)
end

--- The inode numbers of namespaces start a little above this.
local LEAST_NAMESPACE = 0xefffff00

--- Returns the inode number of a process's network namespace. Lua can neither read a link nor stat a file,
--- so this opens the namespace, and looks for it among gtr's own descriptors.
---@param pid integer
---@return integer?
local function network_namespace(pid)
  local before = unmounted_files("/proc/self")
  local file = io.open("/proc/" .. pid .. "/ns/net")
  if not file then return nil end
  local after = unmounted_files("/proc/self")
  file:close()
  for inode, mode in pairs(after) do
    if mode == linux.open.O_RDONLY and inode >= LEAST_NAMESPACE and not before[inode] then return inode end
  end
end

local TABLES = {
  tcp = linux.ipproto.IPPROTO_TCP, tcp6 = linux.ipproto.IPPROTO_TCP,
  udp = linux.ipproto.IPPROTO_UDP, udp6 = linux.ipproto.IPPROTO_UDP,
}

--- Matches the local port, the remote port and the inode number in a row of one of those tables.
local ROW = "^%s*%d+: %x+:(%x+) %x+:(%x+) %x+ %S+ %S+ %x+ +%d+ +%d+ (%d+)"

--- Calls `fn(namespace, protocol, lport, rport, owner)` for each TCP and UDP socket in `owners`
--- that is in the network namespace of a process.
---@param pid integer
---@param owners table<integer, sockets.Owner> what held.sockets returned
---@param fn fun(namespace: integer, protocol: integer, lport: integer, rport: integer, owner: sockets.Owner)
function held.each_port(pid, owners, fn)
  local namespace = next(owners) and network_namespace(pid)
  if not namespace then return end
  for name, protocol in pairs(TABLES) do
    for row in contents("/proc/" .. pid .. "/net/" .. name):gmatch("[^\n]+") do
      local lport, rport, inode = row:match(ROW)
      local owner = inode and owners[tonumber(inode)]
      if owner then fn(namespace, protocol, tonumber(lport, 16), tonumber(rport, 16), owner) end
    end
  end
end

return held
