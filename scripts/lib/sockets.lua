--- Finds sockets in probes, and formats their addresses in host code.
local files = require("files")
local linux = require("linux")

local sockets = {}

--- The system calls that receive or send data, and whose first argument is the socket's descriptor.
sockets.RECEIVES = { "read", "readv", "recvfrom", "recvmsg" }
sockets.SENDS = { "write", "writev", "sendto", "sendmsg", "sendfile" }

--- For probes. Returns the `struct sock *` for a descriptor of the current task, or nil if it is not a socket.
---@param fd integer
function sockets.of(fd)
  local file = files.of(fd)
  if files.is(file, "S_IFSOCK") then return cast("struct socket *", file.private_data).sk end
end

--- For a probe at a system call. Tells whether the call uses MSG_PEEK, which leaves the data to be received again.
---@param args any
---@return boolean
function sockets.only_peeks(args)
  local call = func()
  return (call == "recvfrom" or call == "recvmsg" or call == "recvmmsg") and args.flags & linux.msg.MSG_PEEK ~= 0
end

--- For probes. Tells whether a `struct sock *` is a TCP socket.
---@param sk any
---@return boolean
function sockets.is_tcp(sk)
  local family = sk and sk.__sk_common.skc_family
  return (family == linux.af.AF_INET or family == linux.af.AF_INET6)
    and sk.sk_protocol == linux.ipproto.IPPROTO_TCP and sk.sk_type == linux.sock.SOCK_STREAM
end

--- For probes. Returns a new record with an internet socket's local and remote addresses and ports,
--- and the id and name of the current process.
---@param sk any
---@return { pid: integer, comm: string, laddr: any, lport: integer, raddr: any, rport: integer }
function sockets.ends(sk)
  local common = sk.__sk_common
  local six = common.skc_family == linux.af.AF_INET6
  return {
    pid = pid(), comm = comm(),
    laddr = six and ip(common.skc_v6_rcv_saddr) or ip(common.skc_rcv_saddr),
    -- Use inet_sport, because skc_num has been reset to 0 by the time that a socket closes.
    lport = ntohs(cast("struct inet_sock *", sk).inet_sport),
    raddr = six and ip(common.skc_v6_daddr) or ip(common.skc_daddr),
    rport = ntohs(common.skc_dport),
  }
end

local function contents(name)
  local file = io.open(name)
  if not file then return "" end
  local text = file:read("a")
  file:close()
  return text or ""
end

--- Adds to a set the inode numbers of the sockets that a process and its descendants have open.
---@param pid integer|string
---@param found table<integer, boolean>
---@return table<integer, boolean> found
local function inodes_of(pid, found)
  local process = "/proc/" .. pid
  -- Skip files on mounted file systems, because their inode numbers may equal those of other processes' sockets.
  local mounted = {}
  for id in ("\n" .. contents(process .. "/mountinfo")):gmatch("\n(%d+)") do mounted[id] = true end
  for fd = 0, (tonumber(contents(process .. "/status"):match("FDSize:%s*(%d+)")) or 0) - 1 do
    local mount, inode = contents(process .. "/fdinfo/" .. fd):match("mnt_id:%s*(%d+)%s+ino:%s*(%d+)")
    if mount and not mounted[mount] then found[tonumber(inode)] = true end
  end
  for child in contents(process .. "/task/" .. pid .. "/children"):gmatch("%d+") do inodes_of(child, found) end
  return found
end

--- Returns a probe function that tells whether a socket is in scope. It is for events that do not run in
--- the task that owns the socket. A socket is in scope if the target has it open, or a traced task uses it.
---@return fun(sk: any): boolean
function sockets.scope_filter()
  if not scoped() then return function() return true end end
  local used = map { name = "sockets" }
  local function note(fd)
    local sk = sockets.of(fd)
    if sk and not used[sk] then used[sk] = true end
  end
  local uses = files.sites("syscall", { open = { "connect", "listen", "accept", "accept4" }, send = sockets.SENDS })
  probe(uses, function(args) note(args[1]) end)
  probe({ "sysret:accept", "sysret:accept4" }, function(_, ret) note(ret) end)
  -- Forget a closed socket, because the kernel soon reuses its address for another.
  probe("rawtracepoint:tcp_destroy_sock", function(args) used[args.sk] = nil end, { scope = "system" })
  if not target() then
    on_start(function() io.stderr:write(arg[0], ": a socket that is open already counts only from its next use\n") end)
  end
  -- The target may not have used a socket yet when its event comes, for example if it only polls it.
  -- So also note the sockets that it has open at the start.
  local held = map { name = "held" }
  held[0] = false -- 0 is the key of a socket that has no file. Storing it also sets the map's types.
  on_start(function()
    for inode in pairs(target() and inodes_of(target(), {}) or {}) do held[inode] = true end
  end)
  return function(sk) return used[sk] or held[try(sk.sk_socket.file.f_inode.i_ino) or 0] or false end
end

--- For host code. Formats an address and a port, as in "10.0.0.1:80" or "[::1]:80".
---@param address string
---@param port integer
---@return string
function sockets.endpoint(address, port)
  return string.format(address:find(":", 1, true) and "[%s]:%d" or "%s:%d", address, port)
end

--- Report columns for the record that sockets.ends returns.
sockets.LOCAL = { "LOCAL", -22, function(e) return sockets.endpoint(e.laddr, e.lport) end }
sockets.REMOTE = { "REMOTE", -22, function(e) return sockets.endpoint(e.raddr, e.rport) end }

local function ipv6_text(bytes)
  local text = string.format(":%x:%x:%x:%x:%x:%x:%x:%x:", string.unpack(">I2I2I2I2I2I2I2I2", bytes))
  for zeros = 8, 2, -1 do
    local short, found = text:gsub(":" .. ("0:"):rep(zeros), "::", 1)
    if found > 0 then return (short:gsub("^:([^:])", "%1"):gsub("([^:]):$", "%1")) end
  end
  return text:sub(2, -2)
end

--- For host code. Formats the bytes of a `struct sockaddr` as text.
---@param bytes string
---@return string
function sockets.address(bytes)
  if #bytes < 2 then return "{}" end
  local family = string.unpack("<I2", bytes)
  if family == linux.af.AF_INET and #bytes >= 8 then
    return sockets.endpoint(string.format("%d.%d.%d.%d", bytes:byte(5, 8)), (string.unpack(">I2", bytes, 3)))
  elseif family == linux.af.AF_INET6 and #bytes >= 24 then
    return sockets.endpoint(ipv6_text(bytes:sub(9, 24)), (string.unpack(">I2", bytes, 3)))
  elseif family == linux.af.AF_UNIX then
    return "unix:" .. bytes:sub(3):gsub("^\0", "@"):match("[^\0]*")
  end
  return linux.af[family] or tostring(family)
end

return sockets
