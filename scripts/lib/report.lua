--- How tools show their results: a line for each event, a top-style screen, or an
--- aggregation at intervals. Under -f json, each gives typed records instead.
local report = {}

---@class report.Column
---@field [1] string                       the heading
---@field [2] integer                      the width; negative aligns to the left
---@field [3] string|fun(row: table): any  a field's name, or how to compute the cell
---@field [4]? fun(value: any): string     how to show the cell, if not as print would

--- The columns that most tools start with.
report.PID, report.COMM = { "PID", -7, "pid" }, { "COMM", -16, "comm" }

---@param columns report.Column[]
---@return fun() show_heading
---@return fun(row: table) show_row
local function layout(columns)
  local verbs, headings = {}, {}
  for i, column in ipairs(columns) do
    verbs[i], headings[i] = column[2] == 0 and "%s" or "%" .. column[2] .. "s", column[1]
  end
  local format, cells = table.concat(verbs, " ") .. "\n", {}
  return function() printf(format, table.unpack(headings)) end, function(row)
    for i = 1, #columns do
      local get, show = columns[i][3], columns[i][4]
      local cell = row[get]
      if type(get) == "function" then cell = get(row) end
      cells[i] = cell == nil and "-" or show and show(cell) or tostring(cell)
    end
    printf(format, table.unpack(cells))
  end
end

--- Prints a stack, indented.
---@param stack any
function report.stack(stack)
  for frame in tostring(stack):gmatch("[^\n]+") do printf("    %s\n", frame) end
end

--- Returns an event that is shown as one line of a table, and then its field `stack`, if it has one.
---@param name string
---@param columns report.Column[]
function report.events(name, columns)
  local ev = event(name)
  if not output.is_json() then
    local show_heading, show_row = layout(columns)
    on_start(show_heading)
    ev:on(function(e)
      show_row(e)
      if e.stack then report.stack(e.stack) end
    end)
  end
  return ev
end

--- Returns a function that shows a table of host code's own as one line.
---@param name string
---@param columns report.Column[]
---@return fun(row: table)
function report.records(name, columns)
  if output.is_json() then return function(row) output.record(name, row) end end
  local show_heading, show_row = layout(columns)
  on_start(show_heading)
  return show_row
end

--- Declares --interval, and calls fn that often; with 0, once at the end.
---@param default number
---@param fn fun()
---@return boolean repeats
function report.each_interval(default, fn)
  local seconds = option("interval", default, "report after this many seconds; 0 reports once, at the end", "s")
  if seconds > 0 then every(seconds, fn) else on_exit(fn) end
  return seconds > 0
end

--- Prints aggregations, and resets them, at each --interval or else at the end.
---@param ... any
function report.summary(...)
  local all, repeats = { ... }, nil
  repeats = report.each_interval(0, function()
    if repeats and not output.is_json() then print(os.date("\n[%H:%M:%S]")) end
    for _, aggregation in ipairs(all) do print(drain(aggregation)) end
  end)
end

--- Shows an aggregation's largest rows, and resets it, at each --interval. A row has the
--- fields of its key, or else `key`, and those of its value, or else `value`.
---@param aggregation any
---@param columns report.Column[]
---@param defaults? { interval?: number, top?: integer, by?: string }
function report.top(aggregation, columns, defaults)
  defaults = defaults or {}
  local top = option("top", defaults.top or 20, "show only this many rows; 0 shows all")
  local show_heading, show_row = layout(columns)
  local repeats
  repeats = report.each_interval(defaults.interval or 1, function()
    local snapshot = drain(aggregation)
    if output.is_json() then return print(snapshot) end
    if repeats then
      terminal.redraw()
      print(os.date("\n[%H:%M:%S]"))
    end
    show_heading()
    for _, row in ipairs(rows(snapshot, { top = top > 0 and top or nil, by = defaults.by })) do
      for _, part in ipairs { row.key, row.value } do
        if type(part) == "table" then
          for name, field in pairs(part) do row[name] = field end
        end
      end
      show_row(row)
    end
  end)
end

return report
