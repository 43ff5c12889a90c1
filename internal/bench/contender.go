package main

import (
	"slices"
	"strings"
)

// A contender is a tracer's command line, and the check of what it gives.
type contender struct {
	name    string
	command func(traced []string) []string
	// then, if it is set, prints what the command saved.
	then  []string
	check check
	// mayLose says that a loss is reported, and is no failure of the benchmark.
	mayLose bool
	// once says that it is too slow to run in each round.
	once bool
}

func before(name string, c check, words ...string) contender {
	return contender{name: name, check: c, command: func(traced []string) []string { return slices.Concat(words, traced) }}
}

func untraced() contender { return before("the loop", nothing) }

func gtr(c check, script string, flags ...string) contender {
	return before("gtr", c, slices.Concat([]string{"./gtr", "run", "-q", "-e", script}, flags, []string{"--"})...)
}

func floor(c check, job string) contender { return before("the floor", c, "./floor", job) }

// bpftrace's scripts test for the child's pid, since -c does not scope their probes.
func bpftrace(c check, script string, settings ...string) contender {
	return contender{name: "bpftrace", check: c, command: func(traced []string) []string {
		return slices.Concat([]string{"env"}, settings, []string{"bpftrace", "-q", "-e", script, "-c", strings.Join(traced, " ")})
	}}
}

func (c contender) losing() contender {
	c.mayLose = true
	return c
}

func (c contender) slow() contender {
	c.once = true
	return c
}

// saving says that the results are in out.data.
func (c contender) saving() contender {
	c.then = []string{"sh", "-c", "perf script -i out.data -F comm,trace; rm out.data"}
	return c.losing()
}
