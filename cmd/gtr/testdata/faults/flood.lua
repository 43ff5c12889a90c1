-- Probes the patient in each way, and has an event for each of its turns.
local turns, fired, turn = count(), count(), event("turn")
local handled = 0

span("uprobe:./patient:work", function() end)
probe("usdt:./patient:patient:tick", function() end)
probe("tracepoint:sched:sched_process_exit", function() end)
probe("syscall:lseek", function(args)
  if args.fd ~= 7777 then return end
  turns:add()
  fired:add()
  turn:emit{ n = args.offset }
end)

-- What the handlers do is up to the test.
local at_event, at_exit = load(option("event", "", "code")), load(option("exit", "", "code"))
function say(text) io.stderr:write(text, "\n") end
function spin(text) say(text) while true do end end

turn:on(function()
  handled = handled + 1
  if handled == 100 then say("flowing") end
  at_event(handled)
end)
on_exit(function()
  say("unaccounted: " .. (value(fired) or 0) - handled - losses().events)
  at_exit()
end)
