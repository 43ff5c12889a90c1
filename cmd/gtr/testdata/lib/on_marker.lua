-- Runs a probe function at each of the workload's markers, with the marker's value.
return function(fn)
  probe("syscall:lseek", function(args)
    if args.fd == 7777 then fn(args.offset) end
  end)
end
