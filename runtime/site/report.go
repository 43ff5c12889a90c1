package site

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/perf"
)

// A Finding is one line of gtr info.
type Finding struct{ Topic, Text string }

const untried = "not tried, for want of privileges"

// Report returns the lines of gtr info. It tests what this kernel allows with gtr's present privileges.
func (s *Sites) Report() []Finding {
	machine := s.kernel.Target()
	noTypes := s.kernel.CheckTypes()
	names, noTracepoints := s.kernel.Tracepoints()
	findings := []Finding{
		{"kernel", fmt.Sprintf("%s on %s, %d possible CPUs", kernel.Release(), machine.Arch.Name, machine.CPUs)},
		{"privileges", verdict(kernel.CheckPrivileges(), "enough to trace")},
		{"BPF features", s.featureFinding()},
		{"lockdown", cmp.Or(kernel.Lockdown(), "none is shown")},
		{"pid namespace", choose(machine.PIDNamespace.Nested, "nested: scripts see its numbers, and 0 for a task outside it", "the initial one")},
		{"types (BTF)", verdict(noTypes, "yes")},
		{"DWARF", s.debugFinding()},
		{"symbols", s.symbolFinding()},
		{"tracefs", s.tracefsFinding()},
		{"preemption", preemptionFinding()},
		{"syscall, sysret", fmt.Sprintf("yes, %d calls, by %s", len(kernel.Syscalls(machine.Arch.Name)), s.support.syscalls().text)},
		{"tracepoint", verdict(noTracepoints, fmt.Sprintf("yes, %d", len(names)))},
		{"rawtracepoint", verdict(noTypes, s.rawTracepointFinding())},
		{"uprobe, usdt", s.userFinding()},
		{"interval, self", "yes"},
		{"iter", verdict(noTypes, strings.Join(s.presentIters(), ", "))},
	}
	return slices.Concat(findings, perfFindings(), s.functionFindings(), s.silentLosses())
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// verdict words a finding: "no" with the problem and its remedy if err is not nil, and otherwise the given text.
func verdict(err error, otherwise string) string {
	if unsupported, is := errors.AsType[*diag.MachineError](err); is && unsupported.Remedy != "" {
		return fmt.Sprintf("no: %s; %s", unsupported.Problem, unsupported.Remedy)
	}
	if err != nil {
		return "no: " + err.Error()
	}
	return otherwise
}

func (s *Sites) featureFinding() string {
	if !s.support.privileged() {
		return untried
	}
	return verdict(kernel.CheckFeatures(), "all that gtr needs")
}

func preemptionFinding() string {
	switch {
	case !kernel.Preempts():
		return "no: a task is not preempted while it runs in the kernel"
	case !kernel.MayRunInRealTime():
		return "assumed: without CAP_SYS_NICE and a real-time share, gtr can neither tell nor keep its own reads of maps from hiding firings"
	}
	return "yes, also inside probes; gtr reads its maps at a real-time priority"
}

func (s *Sites) rawTracepointFinding() string {
	switch {
	case !s.kernel.Target().MayPreemptRawTracepoints():
		return "yes"
	case !s.support.multiKprobes():
		return "yes, but they miss firings when a task is preempted in them; exact counts need multi-kprobes"
	}
	return "yes; those that a task can be preempted in are probed by multi-kprobes"
}

func (s *Sites) debugFinding() string {
	files, err := s.kernel.DebugFiles()
	if len(files) == 0 || files[0].Module != "" {
		return verdict(err, "no: source lines, locals and inlined copies need the kernel's debug package, or --vmlinux FILE")
	}
	return fmt.Sprintf("%s, and %d of %d loaded modules", files[0].Path, len(files)-1, len(kernel.LoadedModules()))
}

func (s *Sites) userFinding() string {
	hook, err := s.user.hook()
	return verdict(err, choose(hook.IsMultiLink(), "yes, by multi-uprobe links", "yes, by a perf event for each"))
}

func (s *Sites) symbolFinding() string {
	table, err := s.kernel.Kallsyms()
	if err == nil && table.Hidden() {
		err = kernel.HiddenAddresses()
	}
	if err != nil {
		return verdict(err, "")
	}
	return fmt.Sprintf("yes, %d", len(table.All()))
}

func (s *Sites) tracefsFinding() string {
	place, err := s.kernel.Tracefs()
	return verdict(err, choose(place == "", "not mounted; gtr reads a private mount", "mounted on "+place))
}

func (s *Sites) functionFindings() []Finding {
	kprobes, multi, obstacle := s.support.kprobes(), s.support.multiKprobes(), s.support.trampolines()
	fentry, multiText := choose(obstacle == "", "yes", "no: "+obstacle), choose(multi, "yes", "no")
	if obstacle == "" && s.support.avoidsTrampolines(true) {
		fentry = "yes, but by multi-kprobes, since this kernel preempts fentry programs"
	}
	var uses []string
	switch {
	case obstacle != "", s.support.avoidsTrampolines(true):
	case s.support.avoidsTrampolines(false):
		uses = append(uses, "fentry for returns, which misses calls when a task is preempted in it (exact counts need kprobe sessions)")
	case multi:
		uses = append(uses, fmt.Sprintf("fentry for up to %d functions", maxTrampolinesBesideMulti))
	case kprobes:
		uses = append(uses, fmt.Sprintf("fentry for up to %d functions", maxTrampolines))
	default:
		uses = append(uses, "fentry")
	}
	if kprobes {
		uses = append(uses, choose(multi, "multi-kprobes", "kprobes"))
	}
	chosen := choose(len(uses) > 0, "yes, by "+strings.Join(uses, ", else "), "no: it needs kprobes or fentry")
	if !s.support.privileged() {
		fentry, multiText, chosen = untried, untried, untried
	}
	return []Finding{
		{"kprobe, kretprobe", choose(kprobes, "yes", "no: the kernel is built without kprobe events")},
		{"multi-kprobes", multiText},
		{"fentry, fexit", fentry},
		{"kernel:", chosen},
	}
}

// silentLosses names the firings that the kernel drops without counting them.
func (s *Sites) silentLosses() []Finding {
	var dropped []string
	if !s.support.countsMisses() {
		dropped = append(dropped, "the firing of a tracepoint or kprobe on a CPU that is running another such probe, or a system call on a BPF map")
	}
	if s.support.privileged() && s.kernel.Target().PreemptCount() == nil {
		dropped = append(dropped, `with no target, a firing in an interrupt that arrives while gtr runs, unless it has scope = "system"`)
	}
	return []Finding{{"drops silently", cmp.Or(strings.Join(dropped, "; "), "nothing that gtr knows of")}}
}

// countsMisses reports whether the kernel counts the firings that it drops. It looks in BTF for the field that
// reports the count, which Linux 6.7 added along with the counting.
func (s *Sites) countsMisses() bool { return s.hasField("struct bpf_link_info", "kprobe_multi.missed") }

func perfFindings() []Finding {
	return []Finding{
		{"profile, software", fmt.Sprintf("yes; the kernel throttles above %d samples a second", perf.MaxSampleRate())},
		{"hardware", choose(hasPMU(), "yes", "no: this machine has no PMU; use software:cpu-clock")},
		{"pmu", strings.Join(perf.ThisMachine().Names(), ", ")},
	}
}
