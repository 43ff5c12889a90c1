--- The ways in which tools show their results: a line for each event, a screen like top's, or
--- an aggregation that is printed at intervals. With -f json, each of them writes JSON records instead.
local native, tool = require("gtr.columns"), require("tool")

local report = {}

---@class report.Column
---@field [1] string                       the heading
---@field [2] integer                      the width; a negative width aligns the text to the left
---@field [3] string|fun(row: table): any  the name of the row's field, or a function that computes the value
---@field [4]? fun(value: any): string     formats the value; the default is tostring
---@field absent? string                   what is shown for nil; the default is "-"
---@field pure? boolean                    the text depends only on the fields that the functions read

--- The columns that most tools start with.
report.PID, report.COMM = { "PID", -7, "pid" }, { "COMM", -16, "comm" }

--- Returns a tool's columns, after the one that --by-container adds.
---@param columns report.Column[]
---@return report.Column[]
local function with_container(columns)
  return output.by_container() and { { "CONTAINER", -20, "container" }, table.unpack(columns) } or columns
end

--- Returns the text of a cell. It is one line, so that traced text cannot pass for another row.
--- Only a stack has several.
---@param column report.Column
---@param row table
---@return string
local function cell(column, row)
  local get, show = column[3], column[4]
  local value = row[get]
  if type(get) == "function" then value = get(row) end
  if value == nil then value = column.absent or "-" elseif show then value = show(value) or value end
  return type(value) == "userdata" and tostring(value) or native.escape(tostring(value))
end

---@param columns report.Column[]
---@return fun() show_heading
---@return fun(row: table) show_row
local function layout(columns)
  columns = with_container(columns)
  local verbs, headings = {}, {}
  for i, column in ipairs(columns) do
    verbs[i], headings[i] = column[2] == 0 and "%s" or "%" .. column[2] .. "s", column[1]
  end
  local format, cells = table.concat(verbs, " ") .. "\n", {}
  return function() printf(format, table.unpack(headings)) end, function(row)
    for i = 1, #columns do cells[i] = cell(columns[i], row) end
    printf(format, table.unpack(cells))
  end
end

--- Prints a stack, indented.
---@param stack any
function report.stack(stack)
  for frame in tostring(stack):gmatch("[^\n]+") do printf("    %s\n", frame) end
end

--- Returns a new event that is printed as one line of a table. If the event has a field `stack`,
--- the stack is printed below that line. Lua runs only for the columns that have functions of their
--- own, and for a `pure` one only once for the same values.
---@param name string
---@param columns report.Column[]
function report.events(name, columns)
  local ev = event(name)
  if not output.is_json() then
    native.print(ev, with_container(columns), cell)
    on_start((layout(columns)))
  end
  return ev
end

--- Returns a function that prints a Lua table as one line. It is for rows that host code computes.
---@param name string
---@param columns report.Column[]
---@return fun(row: table)
function report.records(name, columns)
  if output.is_json() then return function(row) output.record(name, row) end end
  local show_heading, show_row = layout(columns)
  on_start(show_heading)
  return show_row
end

--- Declares --interval, and calls fn at that interval. If the interval is 0, it calls fn once, at the end of the run.
---@param default number
---@param fn fun()
---@return boolean repeats
function report.each_interval(default, fn)
  local seconds = tool.duration("interval", default, "seconds between reports; 0 reports once, at the end", "s")
  if seconds > 0 then every(seconds, fn) else on_exit(fn) end
  return seconds > 0
end

--- Resets an aggregation whose keys are strings or integers, and calls `fn` with its values by key.
--- With --by-container, it does that for each container that has any.
---@param aggregation any
---@param fn fun(values: table, container: gtr.Container?)
function report.drain(aggregation, fn)
  if not output.by_container() then return fn(drain(aggregation)) end
  local by_name, names = {}, {}
  for _, row in ipairs(rows(drain(aggregation), { containers = true })) do
    local name = tostring(row.container)
    if not by_name[name] then by_name[name], names[#names + 1] = { container = row.container, values = {} }, name end
    by_name[name].values[row.key] = row.value
  end
  table.sort(names)
  for _, name in ipairs(names) do fn(by_name[name].values, by_name[name].container) end
end

--- Prints and resets the aggregations at each --interval. By default it prints them once, at the end.
---@param ... any
function report.summary(...)
  local all, repeats = { ... }, nil
  repeats = report.each_interval(0, function()
    if repeats and not output.is_json() then print(os.date("\n[%H:%M:%S]")) end
    for _, aggregation in ipairs(all) do print(drain(aggregation)) end
  end)
end

--- Declares --top and --interval, and at each interval prints the rows that `text` returns as a table.
--- With -f json it calls `json` instead. Both functions get the number of rows to show, or nil for all.
---@param columns report.Column[]
---@param defaults { interval?: number, top?: integer }
---@param text fun(top: integer?): table[]
---@param json fun(top: integer?)
local function tabulate(columns, defaults, text, json)
  local given = tool.top(defaults.top or 20, "rows")
  local top = given > 0 and given or nil
  local show_heading, show_row = layout(columns)
  local repeats
  repeats = report.each_interval(defaults.interval or 1, function()
    if output.is_json() then return json(top) end
    local shown = text(top)
    if repeats then
      terminal.redraw()
      print(os.date("\n[%H:%M:%S]"))
    end
    show_heading()
    for _, row in ipairs(shown) do
      show_row(row)
      if row.stack then report.stack(row.stack) end
    end
  end)
end

--- Prints an aggregation's largest rows and resets it, at each --interval. The columns can name
--- `key` and `value`. If the key or the value is a record, they can also name its fields.
--- A field `stack` is printed below its row.
---@param aggregation any
---@param columns report.Column[]
---@param defaults? { interval?: number, top?: integer, by?: string }
function report.top(aggregation, columns, defaults)
  defaults = defaults or {}
  tabulate(columns, defaults, function(top)
    local shown = rows(drain(aggregation), { top = top, by = defaults.by, containers = true })
    for _, row in ipairs(shown) do
      for _, part in ipairs { row.key, row.value } do
        if type(part) == "table" then
          for name, field in pairs(part) do row[name] = field end
        end
      end
    end
    return shown
  end, function() print(drain(aggregation)) end)
end

--- Like `report.top`, for rows that host code computes. At each --interval, `gather` returns a list of them.
--- With -f json, each row is a record of the given name, and all are written.
---@param name string
---@param columns report.Column[]
---@param defaults { interval?: number, top?: integer, by: string } `by` names the field whose largest values come first
---@param gather fun(): table[]
function report.ranking(name, columns, defaults, gather)
  local function ranked(top)
    local all = gather()
    table.sort(all, function(a, b) return a[defaults.by] > b[defaults.by] end)
    return table.move(all, 1, math.min(top or #all, #all), 1, {})
  end
  tabulate(columns, defaults, ranked, function()
    for _, row in ipairs(ranked()) do output.record(name, row) end
  end)
end

return report
