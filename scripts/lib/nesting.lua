--- Times library calls that may be made through each other, so that each is reported once.
local nesting = {}

--- More bytes of stack than a library uses between two of its calls.
local MOST_STACK = 256 << 10

--- Is like `span(sites, fn, { optional = true })`, but leaves out a call that is made inside another call at these
--- sites, in the same thread and on the same subject.
---@param sites string[] uprobe sites
---@param subject fun(args: any): any a probe function that returns what a call works on
---@param fn fun(args: any, ret: any, ns: integer)
function nesting.outermost(sites, subject, fn)
  -- A call leaves its entry behind if longjmp abandons it or its thread is killed. Storing the stack pointer lets a
  -- later call notice that, since a nested call's is a little lower.
  local outer = map { name = "calls" }
  span(sites, function(args, ret, ns)
    outer[{ tid(), subject(args) }] = nil
    fn(args, ret, ns)
  end, {
    optional = true,
    enter = function(args)
      local key, stack = { tid(), subject(args) }, cast("long", reg("sp"))
      local distance = (outer[key] or 0) - stack
      if distance > 0 and distance < MOST_STACK then return false end
      outer[key] = stack
    end,
  })
end

return nesting
