package site

import (
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/binary/debuginfod"
	"gtr/runtime/cli/output"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/perf"
	"gtr/runtime/linux/tracee"
)

// A Run is what the sites need to know about the run that uses them.
type Run struct {
	// OnlyCompiles says that nothing will be attached, so what a target would be needed for is allowed without one.
	OnlyCompiles bool
	// Target decides whose files the user sites are looked for in, and which tasks get
	// uprobes and perf events.
	Target tracee.Target
	Log    *output.Log
	// DebugServers fetches debug files, and may be nil. BuiltIn says that the script is one of gtr's own tools.
	DebugServers *debuginfod.Client
	BuiltIn      bool
	// Hotplug, if it is set, keeps perf events open as CPUs come and go.
	Hotplug *perf.Hotplug
	// Control returns the word at an offset in the Control map. The programs that track the scope report the
	// target's forks there. It is called only from Attach.
	Control func(offset int) *atomic.Uint64
}

// PerfLog returns a function that logs each call of perf_event_open, or nil unless -vv is given. The function logs
// an event's attributes only if they differ from those of the previous call.
func PerfLog(log *output.Log) perf.Log {
	if log.Verbosity < 2 {
		return nil
	}
	var shown unix.PerfEventAttr
	return func(call perf.Call) {
		if call.Attr != shown {
			shown = call.Attr
			log.Printf("%s", perf.Describe(shown))
		}
		log.Printf("%v", call)
	}
}

// PerfOptions returns the options with which the run opens its perf events.
func (r Run) PerfOptions() perf.Options {
	return perf.Options{Hotplug: r.Hotplug, Log: PerfLog(r.Log)}
}

// perfScope returns the run's scope in the terms of perf events.
func (r Run) perfScope() perf.Scope {
	t := r.Target
	scope := perf.Scope{OneProcess: t.Scope == object.OneProcess}
	running := func() []int { return t.Threads(t.Scope != object.OneProcess) }
	switch {
	case t.Scope == object.WholeSystem:
	case t.Scope == object.Cgroup:
		scope.Cgroup = t.Cgroup.FD()
	case t.IsHeld():
		scope.FromExec, scope.Later = true, running
		// The thread is 0 if the command has died, and the kernel would take that for gtr itself.
		scope.Threads = func() []int {
			return slices.DeleteFunc([]int{t.Command.Thread()}, func(tid int) bool { return tid == 0 })
		}
	default:
		scope.Threads = running
	}
	return scope
}

// AddCPUGaps reports as a loss each time that a CPU came online and ran for a moment before the event was opened on
// it.
func AddCPUGaps(losses *loss.List, at diag.Span, subject string, gaps perf.Gaps) {
	addGaps(losses, at, "a CPU came online that many times, and "+subject+" missed its first moments", gaps)
}

func addGaps(losses *loss.List, at diag.Span, what string, gaps perf.Gaps) {
	if gaps.Failure != nil {
		what = fmt.Sprintf("%s; it could not always be opened there, and then missed all the rest: %v", what, gaps.Failure)
	}
	losses.Add(object.Counter{Cause: object.Skipped, At: at, What: what}, gaps.Count)
}
