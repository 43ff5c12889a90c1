package probegen_test

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"gtr/dsl/diag"
	"gtr/internal/guest"
	"gtr/internal/need"
	"gtr/internal/probegen"
)

var (
	programs  = flag.Uint64("programs", 400, "how many programs to try; a sixteenth of that with -short")
	firstSeed = flag.Uint64("seed", 0, "the first program's seed")
	failFast  = flag.Bool("first-failure", false, "stop at the first program that fails")
	shrinking = flag.Bool("shrink", false, "cut a failing program down, and show it")
)

// A failure is a disagreement or a refusal. Its kind stays the same while a program shrinks.
type failure struct{ kind, detail string }

func failed(where string, err error) *failure {
	particulars := regexp.MustCompile(`'.*'|\d+|this value`)
	summary, _, _ := strings.Cut(err.Error(), "\n")
	f := &failure{where + " fails: " + particulars.ReplaceAllString(summary, "_"), err.Error()}
	if internal, ok := errors.AsType[*diag.InternalError](err); ok {
		lines := strings.Split(internal.Dump, "\n")
		f.detail += "\n" + strings.Join(lines[max(len(lines)-30, 0):], "\n")
	}
	return f
}

// compare returns the first difference between two transcripts.
func compare(where, got, want string) *failure {
	gotLines, wantLines, firing := strings.Split(got, "\n"), strings.Split(want, "\n"), ""
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			return &failure{where + " differs", fmt.Sprintf("in or after %s:\n got %s\nwant %s", firing, gotLines[i], wantLines[i])}
		}
		if strings.HasPrefix(gotLines[i], "firing") {
			firing = gotLines[i]
		}
	}
	return nil
}

// keepStates drops from a transcript the states that are not named.
func keepStates(transcript string, names []string) string {
	return regexp.MustCompile(`(?m)^(m|state)\d+\b.*\n`).ReplaceAllStringFunc(transcript, func(line string) string {
		if slices.Contains(names, line[:strings.IndexAny(line, " [")]) {
			return line
		}
		return ""
	})
}

type trial struct {
	*rig
	lua54 string // "" where there is none

	firings, faults, lines int
}

func (tr *trial) try(p probegen.Program) (f *failure) {
	defer func() {
		if r := recover(); r != nil {
			f = &failure{"a panic", fmt.Sprintf("%v\n%s", r, debug.Stack())}
		}
	}()
	onHost, hostErr := runOnHost(p)
	want := onHost
	if tr.lua54 != "" {
		var err error
		if want, err = runInLua54(tr.lua54, p); err != nil {
			return failed("lua5.4", err)
		}
	}
	if hostErr != nil {
		return failed("the host", hostErr)
	}
	if f := compare("the host", onHost, want); f != nil {
		return f
	}
	inKernel, states, err := tr.run(p)
	if err != nil {
		return failed("the compiler", err)
	}
	tr.firings, tr.faults = tr.firings+len(p.Firings), tr.faults+strings.Count(want, "fault on")
	tr.lines += strings.Count(want, " \n")
	return compare("the kernel", inKernel, keepStates(want, states))
}

func TestProbesDoWhatLuaDoes(t *testing.T) {
	tr := trial{rig: newRig(t)}
	if guest.Current() == "" || runtime.GOARCH != "arm64" {
		tr.lua54 = need.Tool(t, "lua5.4")
	}
	n := *programs
	if testing.Short() {
		n /= 16
	}
	for seed := *firstSeed; seed < *firstSeed+n; seed++ {
		p := probegen.Generate(seed)
		switch f := tr.try(p); {
		case f != nil && *shrinking:
			p, f = tr.shrink(p, f)
			t.Errorf("seed %d: %s\n%s\n%#v\n%s", seed, f.kind, f.detail, p.Firings, p.Script())
		case f != nil:
			t.Errorf("seed %d: %s\n%s\nTo see why: -run ProbesDo -seed %[1]d -programs 1 -shrink", seed, f.kind, f.detail)
		}
		if *failFast && t.Failed() {
			return
		}
	}
	t.Logf("%d programs, of %d instructions in all; %d firings printed %d lines, and %d ended in a fault", n, tr.instructions, tr.firings, tr.lines, tr.faults)
	if n >= 100 && !t.Failed() && (tr.faults < tr.firings/50 || tr.faults > tr.firings/2) {
		t.Error("some firings should fault, and most should not")
	}
}
