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
	// says is text that must be among the tracer's messages. It shows that the run measures what it is meant to.
	says string
	// mayLose says that lost events are shown in the table, and do not fail the benchmark.
	mayLose bool
	// rounds is how many times the tracer runs, if that is not the usual number.
	rounds int
}

// before returns a contender whose command line is some words followed by the traced command.
func before(name string, c check, words ...string) contender {
	return contender{name: name, check: c, command: func(traced []string) []string { return slices.Concat(words, traced) }}
}

func untraced() contender { return before("the loop", nothing) }

func gtr(c check, script string, flags ...string) contender {
	return before("gtr", c, slices.Concat([]string{"./gtr", "run", "-q", "-e", script}, flags, []string{"--"})...)
}

func tool(c check, name string) contender { return before("gtr", c, "./gtr", "run", "-q", name, "--") }

// gtrUnderPreemption is gtr with the attachments that it uses on a kernel that preempts. Without CAP_SYS_NICE it
// cannot run its test for preemption, and so takes those on any kernel that is built for it.
func gtrUnderPreemption(c check, script string) contender {
	g := before("gtr", c, "setpriv", "--bounding-set", "-sys_nice", "./gtr", "run", "-v", "-e", script, "--")
	g.says = "since this kernel preempts"
	return g
}

func floor(c check, job string) contender { return before("the floor", c, "./floor", job) }

// bpftrace returns a contender for a script. The script must test for the child's pid itself, because -c does not
// limit probes to the child.
func bpftrace(c check, script string, flags ...string) contender {
	return contender{name: "bpftrace", check: c, command: func(traced []string) []string {
		return slices.Concat([]string{"bpftrace", "-q", "-e", script}, flags, []string{"-c", strings.Join(traced, " ")})
	}}
}

// translated returns a contender that is gtr with bpftrace's command line.
func translated(c check, script string) contender {
	peer := bpftrace(c, script)
	return contender{name: "gtr", check: c, command: func(traced []string) []string {
		return slices.Concat([]string{"./gtr", "run", "--bt"}, peer.command(traced)[1:])
	}}
}

// funclatency returns a contender for the tool of that name in libbpf-tools. It takes no command, so the loop starts
// once the tool has had time to attach.
func funclatency(function string) contender {
	const script = `funclatency-libbpf "./loop:$0" & sleep 0.3; "$@"; kill -INT $!; wait $!`
	return before("libbpf-tools", stars, "sh", "-c", script, function)
}

func (c contender) allowingLoss() contender {
	c.mayLose = true
	return c
}

func (c contender) times(rounds int) contender {
	c.rounds = rounds
	return c
}

// saving says that the results are in out.data.
func (c contender) saving() contender {
	c.then = []string{"perf", "script", "-i", "out.data", "-F", "trace:trace"}
	return c.allowingLoss()
}

// lingering makes the loop call getppid at its end, and then wait for the tracer to end it.
func (c contender) lingering() contender {
	plain := c.command
	c.command = func(traced []string) []string { return append([]string{"env", "LINGER=1"}, plain(traced)...) }
	return c
}
