local name = option("function", "main", "the function")

sample("profile:hz:997", {
  filter = function(args) return within(args.ip, name) end,
})
