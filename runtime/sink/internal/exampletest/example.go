// Package exampletest provides the sample data that the tests of each file format write, and runs
// the outside programs that read the results back. Only tests may import it.
package exampletest

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"

	"gtr/internal/need"
	"gtr/runtime/sink/trace"
)

// Hostile is text that would break a format which does not escape it. Escaped is the same text
// after safetext.Line.
const (
	Hostile = "a\"'\\;\n</script>]]>&\x1b[2J\xff"
	Escaped = `a"'\;\x0a</script>]]>&\x1b[2J\xff`
)

// Run returns a run that starts at 2023-11-14 22:13:20 UTC, when the monotonic clock reads one
// second.
func Run() trace.Run {
	return trace.Run{Host: "box", Release: "6.1.0", Machine: "x86_64", CPUs: 2, Command: []string{"gtr", Hostile}, Start: 1e9, WallStart: 1.7e18}
}

// Code is the locations of a program whose main calls hot and cold.
type Code struct{ Main, Hot, Cold, Hostile, Kernel *trace.Location }

// NewCode returns the locations. Hot is inlined into a function named outer.
func NewCode() Code {
	const start = 1 << 40
	program := &trace.Mapping{Path: "/opt/program", BuildID: []byte("0123456789abcdefghij"), Start: start, Limit: 2 * start}
	kernel := &trace.Mapping{Path: trace.KernelPath, Start: 0xffffffff81000000, Limit: 0xffffffff82000000, Kernel: true}
	at := func(id int, m *trace.Mapping, functions ...string) *trace.Location {
		l := &trace.Location{ID: id, Address: m.Start + uint64(id)<<8, Mapping: m}
		for i, function := range functions {
			l.Lines = append(l.Lines, trace.Line{Function: function, File: "program.c", Number: 10*id + i})
		}
		return l
	}
	return Code{at(1, program, "main"), at(2, program, "hot", "outer"), at(3, program, "cold"), at(4, program, Hostile), at(5, kernel, "vfs_read")}
}

// Profile has 60 samples in hot, 20 in the kernel under cold, and 20 in a hostile name.
func Profile() *trace.Profile {
	p := &trace.Profile{Name: "profile", Measures: []trace.Measure{{Name: "samples", Unit: "count"}, {Name: "cpu", Unit: "nanoseconds"}}}
	code, labels := NewCode(), []trace.Label{{Name: "comm", Value: "program"}}
	hot := []*trace.Location{code.Hot, code.Main}
	for range 20 {
		for _, stack := range [][]*trace.Location{hot, {code.Kernel, code.Cold, code.Main}, hot, {code.Hostile, code.Main}, hot} {
			p.Add(labels, stack, 1, 1e7)
		}
	}
	return p
}

// Records returns two events with every kind of field, a sample, and an event with no fields.
func Records() []*trace.Record {
	event := &trace.Type{Name: "slow", Private: []byte("layout"), Fields: []trace.Field{
		{Name: "int"}, {Name: "p", Holds: trace.Pointer}, {Name: "ok", Holds: trace.Boolean}, {Name: "path", Holds: trace.Text},
		{Name: "n", Optional: true}, {Name: "q", Holds: trace.Pointer, Optional: true},
		{Name: "b", Holds: trace.Boolean, Optional: true}, {Name: "s", Holds: trace.Text, Optional: true},
	}}
	sample, code := &trace.Type{Kind: trace.Sample, Name: "profile:hz:99", Timer: true, HasStack: true}, NewCode()
	null := trace.Value{Instead: trace.Nil}
	return []*trace.Record{
		{Type: event, Time: 2_000_000_001, CPU: 1, PID: 10, TID: 11, Comm: "worker", Site: "syscall:read", Private: []byte("first"), Values: []trace.Value{
			{Word: 1 << 63}, {Word: 1<<64 - 1}, {Word: 1}, {Data: []byte("/etc/hosts")}, {}, {Word: 16}, {}, {Data: []byte("text")},
		}},
		{Type: event, Time: 2_000_000_002, PID: 10, TID: 10, Comm: "x\x1b\n\xff", Site: "syscall:read", Values: []trace.Value{
			{Word: 7}, {Word: 1}, {}, {Data: []byte(Hostile)}, {Instead: trace.False}, null, null, null,
		}},
		{Type: sample, Time: 2_000_000_003, PID: 10, TID: 11, Comm: "renamed", Site: sample.Name, Period: 1e7, IP: code.Kernel, Stack: []*trace.Location{code.Kernel, code.Hot, code.Main}},
		{Type: &trace.Type{Name: `bare "one"`}, Time: 2_000_000_004, PID: 10, TID: 11, Comm: "renamed", Site: "syscall:read"},
	}
}

// Read runs a program, which must succeed, and returns its standard output and standard error.
func Read(t *testing.T, input []byte, program string, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, complaints bytes.Buffer
	cmd := exec.CommandContext(t.Context(), need.Tool(t, program), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = bytes.NewReader(input), &out, &complaints, append(os.Environ(), "TZ=UTC")
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, &out, &complaints)
	}
	return out.String(), complaints.String()
}

// Contains fails the test unless the text has each part. It ignores differences in white space.
func Contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	for _, part := range parts {
		if !strings.Contains(squeeze(text), squeeze(part)) {
			t.Fatalf("this is missing:\n%s\nfrom:\n%s", part, text)
		}
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
