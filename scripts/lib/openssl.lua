--- Traces the handshakes, reads and writes of OpenSSL, and of libraries with the same interface.
local nesting, tool = require("nesting"), require("tool")

local openssl = {}

--- The calls that return the number of bytes. The data is at their second argument, except for SSL_sendfile.
local COUNTING = { "SSL_read", "SSL_write", "SSL_peek", "SSL_sendfile" }

--- The calls that return 1, and store the number of bytes through the argument at this position.
--- The calls for early data are not listed, because they work through these.
local STORING = { SSL_read_ex = 4, SSL_write_ex = 4, SSL_peek_ex = 4, SSL_write_ex2 = 5 }

--- Declares --library, and calls `fn(ret, ns, bytes, data)` in the kernel at the return of each call.
--- `bytes` is how many it moved, and `data` is their address, if they are in the process's memory.
---@param fn fun(ret: integer, ns: integer, bytes: integer, data: integer?)
function openssl.on_call(fn)
  local libssl = tool.library("libssl")

  -- SSL_connect and SSL_accept call this function.
  span(libssl .. "SSL_do_handshake", function(_, ret, ns) fn(cast("int", ret), ns, 0, nil) end)

  local sites = {}
  for _, name in ipairs(COUNTING) do sites[#sites + 1] = libssl .. name end
  for name in pairs(STORING) do sites[#sites + 1] = libssl .. name end
  -- TLS inside TLS has two connections, and both are shown.
  nesting.outermost(sites, function(args) return cast("long", args[1]) end, function(args, ret, ns)
    if func() == "SSL_sendfile" then return fn(cast("long", ret), ns, math.max(cast("long", ret), 0), nil) end
    local result = cast("int", ret)
    local bytes = math.max(result, 0)
    if STORING[func()] and result > 0 then bytes = try(cast("unsigned long *", args[STORING[func()]])[0]) or 0 end
    fn(result, ns, bytes, cast("long", args[2]))
  end)
end

return openssl
