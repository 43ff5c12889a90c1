--- Show each command that is typed into an interactive bash.
---
---   gtr run bashreadline
---   gtr run bashreadline --library libreadline
---
--- @area Processes
local report, tool = require("report"), require("tool")

local commands = report.events("command", { report.PID, { "UID", -6, "uid" }, { "COMMAND", 0, "line" } })

-- Some distributions build the library into bash, and others share it with every program that edits lines.
local file = tool.library("bash")
local is_shared = file == "uprobe:bash:" and not kernel.has_site(file .. "readline")
if is_shared then file = "uprobe:libreadline:" end

-- A shell that waits at its prompt has entered readline before the run began. The function that hands over
-- the finished line is called afterwards, so that is the better place, where the file has its symbol.
local finisher = file .. "readline_internal_teardown"

span(kernel.has_site(finisher) and finisher or file .. "readline", function(_, ret)
  if is_shared and str(task().mm.exe_file.f_path.dentry.d_name.name) ~= "bash" then return end
  local line = str(ret, 4096)
  if line and line ~= "" then commands:emit{ uid = uid(), line = line } end
end)
