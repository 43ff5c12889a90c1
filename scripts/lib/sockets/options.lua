--- Declares the options that the network tools share, and checks their values.
local tool = require("tool")

local options = {}

--- Declares --port, and returns it. 0 stands for any port.
---@param help string
---@return integer
function options.port(help) return tool.whole("port", option("port", 0, help), 0, 65535) end

--- Declares --bytes, and returns it. A probe's string holds at most 4096.
---@param default integer
---@param help string
---@return integer
function options.bytes(default, help) return tool.whole("bytes", option("bytes", default, help, "bytes"), 1, 4096) end

return options
