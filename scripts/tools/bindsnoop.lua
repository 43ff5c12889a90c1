--- Show each attempt to bind an internet socket to an address, with the options that decide whether it may.
---
---   gtr run bindsnoop
---   gtr run bindsnoop --failed --port 8080
---
--- @area Network
local linux, report, sockets = require("linux"), require("report"), require("sockets")
local tool, units = require("tool"), require("units")
local options = require("sockets.options")

local has_name, is_wanted = tool.name_filter(), tool.failure_filter()
local port = options.port("show only this port")

local OPTIONS = { "reuseaddr", "reuseport", "v6only", "freebind", "transparent", "no_port" }

local function options_text(e)
  local words = {}
  for _, name in ipairs(OPTIONS) do words[#words + 1] = e[name] and name or nil end
  if e.ifindex ~= 0 then words[#words + 1] = "ifindex=" .. e.ifindex end
  return #words > 0 and table.concat(words, ",") or nil
end

local binds = report.events("bind", {
  report.PID, report.COMM, { "PROTOCOL", -8, "protocol" }, sockets.LOCAL,
  { "RESULT", -13, "ret", units.result }, { "OPTIONS", 0, options_text },
})

-- Newer kernels keep these options as bits of one word, and older ones as separate fields.
local BITS = { freebind = 11, transparent = 15, bind_address_no_port = 18 }

local function has_option(sk, name)
  local inet = cast("struct inet_sock *", sk)
  if kernel.has_field("struct inet_sock", "inet_flags") then return inet.inet_flags >> BITS[name] & 1 == 1 end
  return inet[name] == 1
end

sockets.on_bind(function(sk, address, ret)
  local laddr, lport = sockets.read_address(address)
  local common = sk.__sk_common
  -- For port 0, the kernel has chosen one.
  if ret == 0 or not laddr or not lport then
    local bound = sockets.ends(sk)
    laddr, lport = bound.laddr, bound.lport
  end
  if not has_name() or not is_wanted(ret) or port ~= 0 and lport ~= port then return end
  binds:emit{
    comm = comm(), protocol = sockets.protocol_name((sockets.mptcp_parent(sk) or sk).sk_protocol),
    laddr = laddr, lport = lport, ret = ret, ifindex = common.skc_bound_dev_if,
    reuseaddr = common.skc_reuse ~= 0, reuseport = common.skc_reuseport == 1,
    v6only = common.skc_family == linux.af.AF_INET6 and common.skc_ipv6only == 1,
    freebind = has_option(sk, "freebind"), transparent = has_option(sk, "transparent"),
    no_port = has_option(sk, "bind_address_no_port"),
  }
end)
