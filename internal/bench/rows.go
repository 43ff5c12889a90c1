package main

import (
	"fmt"
	"slices"
)

// A row is one job of the benchmark, with the commands by which gtr, a peer and the floor each do it. A contender
// without a command is left out.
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
	emitSeeks   = `local seek = event("seek") probe("syscall:lseek", function(args) seek:emit{fd = args.fd, at = args.offset} end) `
	sampleSeeks = `sample("syscall:lseek", {})`
	countStacks = `probe("uprobe:./loop:work", function() count(ustack()) end)`
	countKeys   = `local c = count{capacity = %d} probe("syscall:lseek", function(args) c[args.offset]:add() end)`
	timeCalls   = `local h = hist() span(%q, function(_, _, ns) h:add(ns) end) on_exit(function() print(value(h).count) end)`

	peerEnter  = "tracepoint:syscalls:sys_enter_lseek /pid == cpid/ "
	peerCounts = peerEnter + "{ @[comm] = count(); }"
	peerPrints = peerEnter + `{ printf("%d %d\n", pid, args.offset); }`
	peerUprobe = "uprobe:./loop:work /pid == cpid/ "
	peerTimes  = "%s /pid == cpid/ { @start[tid] = nsecs; } %s /@start[tid]/ { @h = hist(nsecs - @start[tid]); delete(@start, tid); }"
)

func rows() []row {
	return slices.Concat(syscallRows(), holdRows(), userRows(), languageRows(), burstRows(), startRows(), translatedRows(), resultRows())
}

func addedRow(name string, w workload, gtr, peer, floor contender) row {
	return row{[]line{{name, added}}, w, gtr, peer, floor}
}

func syscallRows() []row {
	const calls = 500_000
	seeks, timeSeeks := workload{"seek", calls}, fmt.Sprintf(timeCalls, "syscall:lseek")
	peerSpan := func(c check, call string) contender {
		return bpftrace(c, fmt.Sprintf(peerTimes, "tracepoint:syscalls:sys_enter_"+call, "tracepoint:syscalls:sys_exit_"+call))
	}
	return []row{
		addedRow("count a system call by `comm()`", seeks,
			gtr(byName, countSeeks), bpftrace(byName, peerCounts), floor(byName, "count")),
		addedRow("a system call's latency histogram", seeks,
			gtr(total, timeSeeks), peerSpan(bars, "lseek"), floor(total, "latency")),
		addedRow("that count, attached as under preemption", seeks,
			gtrUnderPreemption(byName, countSeeks), bpftrace(byName, peerCounts), contender{}),
		addedRow("that histogram, attached as under preemption", seeks,
			gtrUnderPreemption(total, timeSeeks), peerSpan(bars, "lseek"), contender{}),
		addedRow("a call that no probe names, beside a count of a rare one", seeks,
			gtr(nothing, `probe("syscall:sync", function() count(comm()) end)`),
			bpftrace(nothing, "tracepoint:syscalls:sys_enter_sync /pid == cpid/ { @[comm] = count(); }"), floor(nothing, "unnamed")),
		addedRow("a call that no probe names, beside a span on a rare one", seeks,
			gtr(nothing, `span("syscall:sync", function(_, _, ns) sum(ns, comm()) end)`), peerSpan(nothing, "sync"), floor(nothing, "unnamed-span")),
		addedRow("a probed call in a process outside the scope", workload{"outside", calls},
			gtr(nothing, countSeeks), bpftrace(nothing, peerCounts), floor(nothing, "count")),
	}
}

// holdRows measure the events that are never delivered. Each script counts its calls, for the check.
func holdRows() []row {
	const (
		holds = `local e = event() span("syscall:lseek", function(args) count() for i = 1, %d do e:emit{i = i, at = args.offset} end return args.fd == 1 end, {hold = true})`
		keeps = `local e = event("e", {last = "4M"}) probe("syscall:lseek", function(args) count() e:emit{fd = args.fd, at = args.offset} end)`
	)
	alone := func(name, script string) row {
		return addedRow(name, workload{"seek", 100_000}, gtr(total, script), contender{}, contender{})
	}
	return []row{
		alone("a system call that holds one event, and is dropped", fmt.Sprintf(holds, 1)),
		alone("that call with 100 events", fmt.Sprintf(holds, 100)),
		alone("a system call's event in a flight recorder", keeps),
	}
}

func userRows() []row {
	const few = 100_000
	span := func(name, function, mode string) row {
		site := "probe:./loop:" + function
		return addedRow(name, workload{mode, few},
			gtr(total, fmt.Sprintf(timeCalls, "u"+site)), bpftrace(bars, fmt.Sprintf(peerTimes, "u"+site, "uret"+site)), floor(total, "span-"+function))
	}
	count := func(name, site, mode string, floor contender) row {
		return addedRow(name, workload{mode, few},
			gtr(total, fmt.Sprintf(`probe(%q, function() count() end)`, site)), bpftrace(total, site+" /pid == cpid/ { @ = count(); }"), floor)
	}
	byStack := func(name, mode string) row {
		return addedRow(name, workload{mode, few},
			gtr(total, countStacks), bpftrace(total, peerUprobe+"{ @[ustack] = count(); }"), floor(total, "stacks"))
	}
	besideLibbpf := span("that span, beside libbpf-tools' `funclatency`", "outer", "nest")
	besideLibbpf.peer = funclatency("outer")
	return []row{
		count("a USDT count", "usdt:./loop:loop:short", "mark", contender{}),
		count("a USDT count, with a ten-byte `nop`", "usdt:./loop:loop:long", "mark-long", contender{}),
		count("a uprobe count", "uprobe:./loop:work", "call", floor(total, "uprobe")),
		span("a uprobe span", "outer", "nest"),
		besideLibbpf,
		span("a uprobe span, on a function that calls by a pointer", "indirect", "pointer"),
		byStack("a count by user stack", "call"),
		byStack("a count by user stack, 40 frames deeper", "deep"),
	}
}

// profileOf returns the row for a profile at 99 Hz. The script prints 1 if most samples have a frame that matches a
// Lua pattern.
func profileOf(language, mode, frame string) row {
	const script = `local stacks = count() probe("profile:hz:99", function() stacks[ustack()]:add() end)
		on_exit(function()
			local lead = 0
			for stack, n in pairs(stacks) do lead = lead + (tostring(stack):find(%q) and n or -n) end
			print(lead > 0 and 1 or 0)
		end)`
	name := fmt.Sprintf("a profile of %s at 99 Hz, 20 frames deep", language)
	return row{[]line{{name, slowed}}, workload{mode, 1}, gtr(total, fmt.Sprintf(script, frame)), contender{}, contender{}}
}

func languageRows() []row {
	const script = `local stacks = count() probe("syscall:lseek", function(args) if args.offset == 1 then stacks[ustack()]:add() end end)
		on_exit(function()
			for stack, n in pairs(stacks) do print(tostring(stack):find("leaf_seek %(") and n or 0) end
		end)`
	return []row{
		addedRow("a count by Python stack, 20 frames deep", workload{"python-seek", 50_000}, gtr(total, script), contender{}, contender{}),
		profileOf("Python", "python-spin", "leaf_spin %("),
		addedRow("a count by Java stack, 20 frames deep", workload{"java-seek", 50_000}, gtr(total, script), contender{}, contender{}),
		profileOf("Java", "java-spin", "leaf_spin %("),
	}
}

// burstRounds is how often gtr runs each burst, since a loss may show in only one run of several.
const burstRounds = 10

func burstRows() []row {
	events, calls := workload{"seek", 2_000_000}, workload{"seek", 500_000}
	burst := func(name string, w workload, gtr, peer, floor contender) row {
		return row{[]line{{name, wallForAll}}, w, gtr.allowingLoss().times(burstRounds), peer.allowingLoss().times(1), floor.allowingLoss()}
	}
	// With its default buffer, bpftrace loses most of a burst.
	const roomy = "config = { perf_rb_pages = 32768 } "
	peerLines, decoded := bpftrace(printed, roomy+peerPrints), check{label: "lseek(-1, "}
	save := burst("2 million samples to perf.data, beside `perf record`", events,
		gtr(samples, sampleSeeks, "--save", "out.data").saving(),
		before("perf", peerSamples, "perf", "record", "-q", "-N", "-e", "syscalls:sys_enter_lseek", "-o", "out.data", "--").saving(), contender{})
	return []row{
		burst("2 million events, by `printf`", events, gtr(printed, printSeeks), peerLines, floor(printed, "print")),
		burst("2 million events, as JSON", events,
			gtr(check{label: `"at":`}, emitSeeks, "-f", "json"),
			bpftrace(check{label: `"at": `}, roomy+peerEnter+"{ print((fd=args.fd, at=args.offset)); }", "-f", "json"), contender{}),
		burst("2 million events, by a Lua handler that prints two fields", events,
			gtr(printed, emitSeeks+`seek:on(function(e) printf("%d %d\n", e.fd, e.at) end)`), peerLines, contender{}),
		save,
		burst("`opensnoop` on 500,000 opens", workload{"open", 500_000}, tool(check{label: " /n/"}, "opensnoop"), contender{}, contender{}),
		burst("`trace` on 500,000 calls, beside `strace -f`", calls,
			tool(decoded, "trace"), before("strace", decoded, "strace", "-f", "-o", "/dev/stdout"), contender{}),
		burst("that `trace`, beside `perf trace`", calls,
			tool(decoded, "trace"), before("perf", check{label: "lseek(fd: -1, offset: "}, "perf", "trace", "-o", "/dev/stdout", "--"), contender{}),
	}
}

func startRows() []row {
	oneCall, peer := workload{"each", 1}, bpftrace(byName, peerCounts)
	ofTool := func(name string, c check) row {
		return row{[]line{{"start to exit of `" + name + "`, beside that one probe", wall}}, oneCall, tool(c, name), peer, contender{}}
	}
	return []row{
		{[]line{{"start to exit, one probe", wall}, {"its peak memory", memory}}, oneCall, gtr(byName, countSeeks), peer, floor(byName, "start")},
		ofTool("trace", check{label: "lseek(-1, "}),
		ofTool("syscount", check{pattern: `\blseek\b`}),
		ofTool("opensnoop", check{label: " /n/"}),
		{[]line{{"start to exit, every system call by wildcard", wall}}, oneCall,
			gtr(seeksByName, `probe("syscall:*", function() count(func()) end)`),
			bpftrace(seeksByName, "tracepoint:syscalls:sys_enter_* /pid == cpid/ { @[probe] = count(); }").times(1), floor(byName, "start")},
	}
}

// translatedRows give gtr the very scripts that bpftrace gets.
func translatedRows() []row {
	both := func(name string, m measure, w workload, c check, script string) row {
		return row{[]line{{"a bpftrace script: " + name, m}}, w, translated(c, script), bpftrace(c, script), contender{}}
	}
	seeks, calls := workload{"seek", 500_000}, workload{"call", 100_000}
	return []row{
		both("start to exit", wall, workload{"each", 1}, byName, peerCounts),
		both("count a system call by `comm`", added, seeks, byName, peerCounts),
		both("a system call's latency histogram", added, seeks, bars, fmt.Sprintf(peerTimes, "tracepoint:syscalls:sys_enter_lseek", "tracepoint:syscalls:sys_exit_lseek")),
		both("a uprobe count", added, calls, total, peerUprobe+"{ @ = count(); }"),
		both("a count by user stack", added, calls, total, peerUprobe+"{ @[ustack] = count(); }"),
	}
}

func resultRows() []row {
	const keys, stacks = 100_000, 10_000
	// bpftrace names frames only while their process lives, so it prints at a call that the loop makes for the purpose.
	peerNames := bpftrace(check{pattern: `^\s+work\b`}, fmt.Sprintf("config = { max_map_keys = %d } ", stacks)+peerUprobe+
		"{ @[ustack] = count(); } tracepoint:syscalls:sys_enter_getppid /pid == cpid/ { print(@); clear(@); exit(); }")
	replay := func(name string, words ...string) contender { return before(name, samples, words...).times(3) }
	return []row{
		{[]line{{"print a map of 100,000 keys", report}}, workload{"seek", keys},
			gtr(total, fmt.Sprintf(countKeys, keys)),
			bpftrace(total, fmt.Sprintf("config = { max_map_keys = %d } ", keys)+peerEnter+"{ @[args.offset] = count(); }"), floor(total, "keys")},
		{[]line{{"name 10,000 stacks", report}}, workload{"tree", stacks},
			gtr(named, countStacks), peerNames.lingering().allowingLoss(), floor(check{pattern: `^\s+work\b`}, "stacks").allowingLoss()},
		{[]line{{"`gtr replay` of a million samples, beside `perf script`", wall}}, workload{recorded, 1_000_000},
			replay("gtr", "./gtr", "replay"), replay("perf", "perf", "script", "-i"), contender{}},
		{[]line{{"idle, with a `printf` that never fires", idle}}, workload{"idle", 2},
			gtr(nothing, printSeeks).times(1), bpftrace(nothing, peerPrints).times(1), contender{}},
	}
}
