package main

import "fmt"

// A row is one job of the benchmark, with the commands by which gtr, a peer and the floor each do it.
type row struct {
	lines []line
	workload
	gtr, peer, floor contender
}

// A line is one line of the printed table: a figure that is computed from a row's runs.
type line struct {
	name string
	measure
}

// Scripts that several rows use.
const (
	countSeeks  = `probe("syscall:lseek", function() count(comm()) end)`
	printSeeks  = `probe("syscall:lseek", function(args) printf("%d %d\n", pid(), args.offset) end)`
	countStacks = `probe("uprobe:./loop:work", function() count(ustack()) end)`
	countKeys   = `local c = count{capacity = %d} probe("syscall:lseek", function(args) c[args.offset]:add() end)`
	timeCalls   = `local h = hist() span(%q, function(_, _, ns) h:add(ns) end) on_exit(function() print(value(h).count) end)`

	peerEnter  = "tracepoint:syscalls:sys_enter_lseek /pid == cpid/ "
	peerCounts = peerEnter + "{ @[comm] = count(); }"
	peerPrints = peerEnter + `{ printf("%d %d\n", pid, args->offset); }`
	peerUprobe = "uprobe:./loop:work /pid == cpid/ "
	peerTimes  = "%s /pid == cpid/ { @start[tid] = nsecs; } %s /@start[tid]/ { @h = hist(nsecs - @start[tid]); delete(@start[tid]); }"
)

func rows() []row {
	const many, few, keys, stacks = 2_000_000, 200_000, 100_000, 10_000
	seeks, calls := workload{"seek", many}, workload{"call", few}
	bars := check{pattern: `^\[.*[)\]] +(\d+) \|`}
	userSpan := func(name, function string, w workload) row {
		site := "probe:./loop:" + function
		return row{[]line{{name, added}}, w,
			gtr(total, fmt.Sprintf(timeCalls, "u"+site)), bpftrace(bars, fmt.Sprintf(peerTimes, "u"+site, "uret"+site)), floor(total, "span-"+function)}
	}
	byStack := func(name string, w workload) row {
		return row{[]line{{name, added}}, w,
			gtr(total, countStacks), bpftrace(total, peerUprobe+"{ @[ustack] = count(); }"), floor(total, "stacks")}
	}
	return []row{
		{[]line{{"count a system call by `comm()`", added}}, seeks,
			gtr(byName, countSeeks), bpftrace(byName, peerCounts), floor(byName, "count")},
		{[]line{{"a system call's latency histogram", added}}, seeks,
			gtr(total, fmt.Sprintf(timeCalls, "syscall:lseek")),
			bpftrace(bars, fmt.Sprintf(peerTimes, "tracepoint:syscalls:sys_enter_lseek", "tracepoint:syscalls:sys_exit_lseek")), floor(total, "latency")},
		{[]line{{"a call that no probe names", added}}, seeks,
			gtr(nothing, `probe("syscall:sync", function() count(comm()) end)`),
			bpftrace(nothing, "tracepoint:syscalls:sys_enter_sync /pid == cpid/ { @[comm] = count(); }"), floor(nothing, "unnamed")},
		{[]line{{"the same, beside a span", added}}, seeks,
			gtr(nothing, `span("syscall:sync", function(_, _, ns) sum(ns, comm()) end)`),
			bpftrace(nothing, fmt.Sprintf(peerTimes, "tracepoint:syscalls:sys_enter_sync", "tracepoint:syscalls:sys_exit_sync")), floor(nothing, "unnamed-span")},
		{[]line{{"a process outside the scope", added}}, workload{"outside", many},
			gtr(nothing, countSeeks), bpftrace(nothing, peerCounts), floor(nothing, "count")},
		{[]line{{"a uprobe count", added}}, calls,
			gtr(total, `probe("uprobe:./loop:work", function() count() end)`), bpftrace(total, peerUprobe+"{ @ = count(); }"), floor(total, "uprobe")},
		userSpan("a uprobe span", "outer", workload{"nest", few}),
		userSpan("a uprobe span, on a function that calls by a pointer", "indirect", workload{"pointer", few}),
		byStack("a count by user stack", calls),
		byStack("a count by user stack, 40 frames deeper", workload{"deep", few}),
		{[]line{{"`printf` of 2 million events to a file", rate}}, seeks,
			gtr(printed, printSeeks).allowingLoss(), bpftrace(printed, peerPrints).allowingLoss(), floor(printed, "print").allowingLoss()},
		{[]line{{"the same through a Lua handler, beside `printf`", rate}}, seeks,
			gtr(total, `local ev, n = event("seek"), 0 probe("syscall:lseek", function(args) ev:emit{fd = args.fd, at = args.offset} end)
				ev:on(function(e) if e.fd ~= 0 and e.at >= 0 then n = n + 1 end end) on_exit(function() print(n) end)`).allowingLoss(),
			bpftrace(printed, peerPrints).allowingLoss(), floor(total, "read").allowingLoss()},
		{[]line{{"2 million tracepoint samples to perf.data, beside `perf record`", perCall}, {"the same, start to exit", wall}}, seeks,
			gtr(samples, `sample("syscall:lseek", {})`, "--save", "out.data").saving(),
			before("perf", peerSamples, "perf", "record", "-q", "-N", "-e", "syscalls:sys_enter_lseek", "-o", "out.data", "--").saving(), contender{}},
		{[]line{{"start to exit, one probe", wall}, {"its peak memory", memory}}, workload{"seek", 1},
			gtr(byName, countSeeks), bpftrace(byName, peerCounts), floor(byName, "start")},
		{[]line{{"start to exit, every system call by wildcard", wall}}, workload{"seek", 1},
			gtr(seeksByName, `probe("syscall:*", function() count(func()) end)`),
			bpftrace(seeksByName, "tracepoint:syscalls:sys_enter_* /pid == cpid/ { @[probe] = count(); }").slow(), floor(byName, "start")},
		{[]line{{"print a map of 100,000 keys", report}}, workload{"seek", keys},
			gtr(total, fmt.Sprintf(countKeys, keys)),
			bpftrace(total, peerEnter+"{ @[args->offset] = count(); }", fmt.Sprint("BPFTRACE_MAP_KEYS_MAX=", keys)), floor(total, "keys")},
		{[]line{{"name 10,000 stacks", report}}, workload{"tree", stacks},
			gtr(named, countStacks),
			bpftrace(check{pattern: `^\s+work\b`}, peerUprobe+"{ @[ustack] = count(); } tracepoint:syscalls:sys_enter_getppid /pid == cpid/ { print(@); clear(@); exit(); }",
				fmt.Sprint("BPFTRACE_MAP_KEYS_MAX=", stacks), "LINGER=1").allowingLoss(),
			floor(check{pattern: `^\s+work\b`}, "stacks").allowingLoss()},
		{[]line{{"idle, with a `printf` that never fires", idle}}, workload{"idle", 2},
			gtr(nothing, printSeeks), bpftrace(nothing, peerPrints).slow(), contender{}},
	}
}
