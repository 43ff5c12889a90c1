require("chains")
probe("syscall:lseek", function(args)
  if args.fd == 7778 then print("symbol", usym(args.offset)) end
end)
