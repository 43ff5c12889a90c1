--- Times library calls that may be made through each other, so that each is reported once.
local nesting = {}

--- Is like `span(sites, fn, { optional = true })`, but leaves out a call that is made inside another call at these
--- sites, in the same thread and on the same subject.
---@param sites string[] uprobe sites
---@param subject fun(args: any): any a probe function that returns what a call works on
---@param fn fun(args: any, ret: any, ns: integer)
function nesting.outermost(sites, subject, fn)
  -- A call that longjmp abandons leaves its entry behind. Storing the stack pointer lets the next call notice that,
  -- since a nested call's is always lower.
  local outer = map { name = "calls" }
  span(sites, function(args, ret, ns)
    outer[{ tid(), subject(args) }] = nil
    fn(args, ret, ns)
  end, {
    optional = true,
    enter = function(args)
      local key = { tid(), subject(args) }
      if reg("sp") < (outer[key] or 0) then return false end
      outer[key] = reg("sp")
    end,
  })
end

return nesting
