--- Show each host name lookup, and how long it took.
---
---   gtr run gethostlatency
---   gtr run gethostlatency --min 100
---
--- @area Network
local linux, nesting, report = require("linux"), require("nesting"), require("report")
local tool, units = require("tool"), require("units")

local libc, min_ns = tool.library("libc"), tool.min_ns(0)
local lookups = report.events("lookup", {
  report.PID, report.COMM, { "CALL", -16, "call" },
  { "RESULT", -6, "failed", function(failed) return failed and "failed" or "ok" end, pure = true },
  { "TIME(ms)", 10, "ns", units.ms }, { "HOST", 0, function(e) return e.host or e.address end, pure = true },
})

--- For each function: the position of the name, or of the address to be named, and of the argument through which it
--- stores a pointer to its answer. getnameinfo and getaddrinfo_a look names up through these functions.
local FUNCTIONS = {
  getaddrinfo = { name = 1 },
  gethostbyname = { name = 1 }, gethostbyname_r = { name = 1, answer = 5 },
  gethostbyname2 = { name = 1 }, gethostbyname2_r = { name = 1, answer = 6 },
  gethostbyaddr = { address = 1 }, gethostbyaddr_r = { address = 1, answer = 7 },
  res_query = { name = 1 }, res_search = { name = 1 }, res_nquery = { name = 2 }, res_nsearch = { name = 2 },
}

local function has_failed(args, ret)
  local answer = FUNCTIONS[func()].answer
  if answer then return cast("int", ret) ~= 0 or cast("long *", args[answer])[0] == 0 end
  if func() == "getaddrinfo" then return cast("int", ret) ~= 0 end
  if func():startswith("res_") then return cast("int", ret) < 0 end
  return cast("long", ret) == 0
end

local function address_at(start, family)
  local bytes = buf(start, family == linux.af.AF_INET6 and 16 or 4, 16)
  return bytes and ip(bytes)
end

local sites = {}
for name in pairs(FUNCTIONS) do sites[#sites + 1] = libc .. name end
tool.first_site(table.unpack(sites))

nesting.outermost(sites, function() return 0 end, function(args, ret, ns)
  local positions = FUNCTIONS[func()]
  if ns < min_ns then return end
  lookups:emit{
    comm = comm(), call = func(), failed = has_failed(args, ret), ns = ns,
    host = positions.name and str(args[positions.name]) or nil,
    address = positions.address and address_at(args[positions.address], cast("int", args[3])) or nil,
  }
end)
