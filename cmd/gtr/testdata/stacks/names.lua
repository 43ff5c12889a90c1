-- Returns a stack as "innermost < ... < outermost", without offsets.
return function(stack)
  return (tostring(stack):gsub("%+0x%x+", ""):gsub("\n", " < "))
end
