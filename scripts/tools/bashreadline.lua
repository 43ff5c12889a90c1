--- Show each command that is typed into an interactive bash.
---
---   gtr run bashreadline
---   gtr run bashreadline --library libreadline
---
--- @area Processes
local report, tool = require("report"), require("tool")

local commands = report.events("command", { report.PID, { "UID", -6, "uid" }, { "COMMAND", 0, "line" } })

span(tool.library("bash") .. "readline", function(_, ret)
  local line = str(ret, 1024)
  if line and line ~= "" then commands:emit{ uid = uid(), line = line } end
end)
