package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// An event is a line of go test -json.
type event struct{ Action, Package, Test, Output string }

// A test identifies one test. If name is empty, it stands for the whole package.
type test struct{ pkg, name string }

func (t test) String() string { return strings.TrimSpace(path.Base(t.pkg) + " " + t.name) }

// A report shows what plain go test would, and keeps the results for a summary.
type report struct {
	out     io.Writer
	running map[test][]string // with their output so far
	parents map[test]bool     // Tests that have subtests are counted only if they fail.
	passed  int
	failed  []test
	skipped map[string][]test // by reason
}

func newReport(out io.Writer) *report {
	return &report{out: out, running: map[test][]string{}, parents: map[test]bool{}, skipped: map[string][]test{}}
}

func (r *report) read(events io.Reader) error {
	for lines := bufio.NewReader(events); ; {
		line, err := lines.ReadBytes('\n')
		var e event
		if json.Unmarshal(line, &e) == nil {
			r.take(e)
		} else {
			fmt.Fprint(r.out, string(line))
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (r *report) take(e event) {
	t := test{e.Package, e.Test}
	output := r.running[t]
	switch e.Action {
	case "build-output":
		fmt.Fprint(r.out, e.Output)
	case "run":
		r.running[t] = nil
		for parent := path.Dir(t.name); parent != "."; parent = path.Dir(parent) {
			r.parents[test{t.pkg, parent}] = true
		}
	case "output":
		if !strings.HasPrefix(e.Output, "=== ") {
			r.running[t] = append(output, e.Output)
		}
	case "pass", "fail", "skip":
		delete(r.running, t)
		r.end(t, e.Action, output)
	}
}

func (r *report) end(t test, result string, output []string) {
	switch {
	case result == "fail":
		if t.name == "" {
			r.failUnfinished(t.pkg)
		}
		fmt.Fprint(r.out, strings.Join(output, ""))
		if !slices.ContainsFunc(r.failed, t.contains) {
			r.failed = append(r.failed, t)
		}
	case t.name == "":
		if result == "pass" && len(output) > 0 {
			fmt.Fprint(r.out, output[len(output)-1]) // "ok", and the time
		}
	case result == "skip":
		reason := skipReason(strings.Join(output, ""))
		r.skipped[reason] = append(r.skipped[reason], t)
	case !r.parents[t]:
		r.passed++
	}
}

func (t test) contains(other test) bool {
	return t.pkg == other.pkg && (t.name == "" || strings.HasPrefix(other.name, t.name+"/"))
}

// failUnfinished shows the tests that a crash or the time limit cut short.
func (r *report) failUnfinished(pkg string) {
	for t, output := range r.running {
		if t.pkg == pkg {
			delete(r.running, t)
			r.end(t, "fail", output)
		}
	}
}

// skipReason finds the message of Skip in a test's output. It is the last message, apart from the log of the script
// that testscript adds after it.
func skipReason(output string) string {
	messages := regexp.MustCompile(`(?m)^ *(\w+\.go):\d+: (.+)$`).FindAllStringSubmatch(output, -1)
	for _, m := range slices.Backward(messages) {
		if m[1] != "testscript.go" {
			return m[2]
		}
	}
	return "no reason given"
}

// namedAtMost is how many skipped tests are named under each reason.
const namedAtMost = 3

func (r *report) summarise() {
	reasons := slices.SortedFunc(maps.Keys(r.skipped), func(a, b string) int {
		return cmp.Or(len(r.skipped[b])-len(r.skipped[a]), strings.Compare(a, b))
	})
	if len(reasons) > 0 {
		fmt.Fprintln(r.out, "\nSkipped:")
	}
	skipped := 0
	for _, reason := range reasons {
		tests := r.skipped[reason]
		skipped += len(tests)
		fmt.Fprintf(r.out, "%5d  %s\n       %s\n", len(tests), reason, some(tests))
	}
	if len(r.failed) > 0 {
		fmt.Fprintln(r.out, "\nFailed:")
	}
	for _, t := range r.failed {
		fmt.Fprintf(r.out, "       %s\n", t)
	}
	fmt.Fprintf(r.out, "\n%d passed, %d failed, %d skipped\n", r.passed, len(r.failed), skipped)
}

func some(tests []test) string {
	var names []string
	for _, t := range tests {
		names = append(names, t.String())
	}
	slices.Sort(names)
	if len(names) > namedAtMost {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namedAtMost], ", "), len(names)-namedAtMost)
	}
	return strings.Join(names, ", ")
}
