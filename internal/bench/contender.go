package main

import (
	"slices"
	"strings"
)

// A contender is one tracer's command line for a job, with the check for its output.
type contender struct {
	name    string
	command func(traced []string) []string
	// then is an optional command that runs afterwards, and prints the file that the tracer saved.
	then  []string
	check check
	// mayLose says that lost events are shown in the table, and do not fail the benchmark.
	mayLose bool
	// once says that the tracer is so slow that it runs only in the first round.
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

// bpftrace returns a contender for a script. The script must test for the child's pid itself, because -c does not
// limit probes to the child.
func bpftrace(c check, script string, settings ...string) contender {
	return contender{name: "bpftrace", check: c, command: func(traced []string) []string {
		return slices.Concat([]string{"env"}, settings, []string{"bpftrace", "-q", "-e", script, "-c", strings.Join(traced, " ")})
	}}
}

func (c contender) allowingLoss() contender {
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
	return c.allowingLoss()
}
