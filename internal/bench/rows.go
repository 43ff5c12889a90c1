package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A row is one job, as gtr and as a peer do it.
type row struct {
	name      string
	loop      string // seek or call
	calls     int
	gtr, peer contender
	measure   measure
}

// A contender is a command that ends in the traced one, and a test of what it gave.
type contender struct {
	name    string
	command func(traced []string) []string
	// missed returns how many calls the result does not account for.
	missed func(r result, calls int) int
}

func gtr(script string, missed func(result, int) int, flags ...string) contender {
	return contender{"gtr", func(traced []string) []string {
		return append(append(append([]string{"./gtr", "run", "-q", "-e", script}, flags...), "--"), traced...)
	}, missed}
}

// bpftrace's scripts test for the child's pid, since -c does not scope their probes.
func bpftrace(script string, missed func(result, int) int) contender {
	return contender{"bpftrace", func(traced []string) []string {
		return []string{"bpftrace", "-q", "-e", script, "-c", strings.Join(traced, " ")}
	}, missed}
}

// total expects the number of calls to be printed.
func total(r result, calls int) int {
	if regexp.MustCompile(`\b` + strconv.Itoa(calls) + `\b`).Match(r.stdout) {
		return 0
	}
	return calls
}

// lines expects a line that starts with a digit or a bracket for each call.
func lines(r result, calls int) int {
	return calls - len(regexp.MustCompile(`(?m)^ *(\d|@\[)`).FindAllIndex(r.stdout, -1))
}

// silence expects no number in the output.
func silence(r result, calls int) int {
	if regexp.MustCompile(`[1-9]`).Match(r.stdout) {
		return calls
	}
	return 0
}

func rows() []row {
	const (
		many, few = 2_000_000, 200_000
		enter     = "tracepoint:syscalls:sys_enter_lseek /pid == cpid/ "
		leave     = "tracepoint:syscalls:sys_exit_lseek /@start[tid]/ "
		uprobe    = "uprobe:./loop:work /pid == cpid/ "
		begin     = "{ @start[tid] = nsecs; } "
		finish    = "{ @h = hist(nsecs - @start[tid]); @n = count(); delete(@start[tid]); }"
		timed     = `local h, n = hist(), count() span(%q, function(_, _, ns) h:add(ns) n:add() end)`
	)
	printing := bpftrace(enter+`{ printf("%d %d\n", pid, args->offset); }`, lines)
	return []row{
		// A child's peak memory starts from its parent's, so this comes before any large output.
		{"start to exit, one probe", "seek", 1,
			gtr(`probe("syscall:lseek", function() count() end)`, total), bpftrace(enter+"{ @ = count(); }", total), wall},
		{"its peak memory", "seek", 1,
			gtr(`probe("syscall:lseek", function() count() end)`, total), bpftrace(enter+"{ @ = count(); }", total), memory},
		{"count a system call by `comm()`", "seek", many,
			gtr(`probe("syscall:lseek", function() count(comm()) end)`, total), bpftrace(enter+"{ @[comm] = count(); }", total), added},
		{"a system call's latency histogram", "seek", many,
			gtr(fmt.Sprintf(timed, "syscall:lseek"), total), bpftrace(enter+begin+leave+finish, total), added},
		{"a call that no probe names", "seek", many,
			gtr(`probe("syscall:sync", function() count() end)`, silence),
			bpftrace("tracepoint:syscalls:sys_enter_sync /pid == cpid/ { @ = count(); }", silence), added},
		{"a uprobe count", "call", few,
			gtr(`probe("uprobe:./loop:work", function() count() end)`, total), bpftrace(uprobe+"{ @ = count(); }", total), added},
		{"a uprobe span", "call", few,
			gtr(fmt.Sprintf(timed, "uprobe:./loop:work"), total), bpftrace(uprobe+begin+"uretprobe:./loop:work /@start[tid]/ "+finish, total), added},
		{"a count by user stack", "call", few,
			gtr(`probe("uprobe:./loop:work", function() count(ustack()) end)`, total), bpftrace(uprobe+"{ @[ustack] = count(); }", total), added},
		{"`printf` to a file", "seek", many,
			gtr(`probe("syscall:lseek", function(args) printf("%d %d\n", pid(), args.offset) end)`, lines), printing, rate},
		{"events through a Lua handler, against `printf`", "seek", many,
			gtr(`local ev, n = event("seek"), 0 probe("syscall:lseek", function(args) ev:emit{fd = args.fd, at = args.offset} end)
				ev:on(function(e) if e.fd ~= 0 and e.at >= 0 then n = n + 1 end end) on_exit(function() print(n) end)`,
				func(r result, calls int) int {
					n, _ := strconv.Atoi(strings.TrimSpace(string(r.stdout)))
					return calls - n
				}), printing, rate},
	}
}
