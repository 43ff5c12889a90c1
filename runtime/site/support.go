package site

import (
	"errors"
	"fmt"
	"sync"

	"github.com/cilium/ebpf/features"
	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/perf"
)

// support says which ways of probing work on this kernel. Each is tested on first use,
// usually by loading a small program, because version numbers do not tell how a kernel was configured.
type support struct {
	// privileged reports whether gtr may load programs. If not, the other features cannot be tested, but scripts
	// must still compile.
	privileged   func() bool
	kprobes      func() bool
	multiKprobes func() bool
	sessions     func() bool
	countsMisses func() bool
	syscalls     func() syscallMethod
	// emulatedReturns and uprobeCalls are described at the functions that test them.
	emulatedReturns, uprobeCalls func() bool
	// trampolines returns why fentry and fexit do not work, or "".
	trampolines func() string
}

func (s *Sites) newSupport() support {
	m := support{privileged: sync.OnceValue(func() bool { return kernel.CheckPrivileges() == nil })}
	m.kprobes = sync.OnceValue(func() bool {
		_, err := perf.FindKprobePMU()
		return err == nil
	})
	m.multiKprobes = sync.OnceValue(func() bool { return m.kprobes() && m.privileged() && features.HaveBPFLinkKprobeMulti() == nil })
	m.sessions, m.syscalls = sync.OnceValue(s.trySessions), sync.OnceValue(s.chooseSyscalls)
	m.countsMisses = sync.OnceValue(s.countsMisses)
	m.emulatedReturns, m.uprobeCalls = sync.OnceValue(s.tryEmulatedReturns), sync.OnceValue(s.tryUprobeCalls)
	m.trampolines = sync.OnceValue(func() string {
		if _, err := s.kernel.BTFCache().Kernel(); err != nil {
			return "it has no BTF of its own"
		}
		if !m.privileged() {
			return ""
		}
		// Without ftrace's direct calls (arm64 before Linux 6.4) the load succeeds,
		// and only attaching fails. Every kernel has ksys_sync, and seldom calls it.
		err := s.tryTrampoline("ksys_sync", !m.kprobes() || s.declaration("", "register_ftrace_direct") == nil)
		switch errno, _ := errors.AsType[unix.Errno](err); {
		case err == nil:
			return ""
		case errno == unix.EPERM || errno == unix.EACCES:
			return "it does not permit them"
		}
		return "it is built without them"
	})
	return m
}

// hasField reports whether one of the kernel's own types has a field. It is false if the types cannot be read.
func (s *Sites) hasField(typeName, path string) bool {
	typ := s.typeOrNil(typeName)
	if typ == nil {
		return false
	}
	_, err := types.MemberAt(typ, path)
	return err == nil
}

// checkSupport fails if the kernel supports no site of the request's kind. The error names a kind that does work.
func (s *Sites) checkSupport(r request) error {
	unsupported := &diag.MachineError{Remedy: "tracepoint:, rawtracepoint: and syscall: sites work here; gtr list shows them"}
	switch entry := r.kind.entry(); {
	case entry == "fentry" && s.support.trampolines() != "":
		unsupported.Problem = fmt.Sprintf("%s: this kernel has no fentry or fexit: %s", r, s.support.trampolines())
		if s.support.kprobes() {
			unsupported.Remedy = fmt.Sprintf("%s:%s works here", r.kind.asKprobe(), r.rest)
		}
	case entry == "fentry" || s.support.kprobes():
		return nil
	case s.support.trampolines() != "":
		unsupported.Problem = fmt.Sprintf("%s: this kernel can probe none of its functions: it has no kprobes, and no fentry", r)
	case entry == "kprobe":
		unsupported.Problem = fmt.Sprintf("%s: this kernel is built without kprobe events", r)
		unsupported.Remedy = "kernel:, fentry: and fexit: sites work here"
	default:
		return nil
	}
	return noMatchBecause(unsupported)
}

// These limit how many functions a kernel: pattern probes with fentry. Fentry costs least at each firing and misses
// no return, but each site needs its own program to be compiled, loaded and attached. For many sites, kprobes start
// much sooner, and multi-kprobes sooner still.
const (
	maxTrampolinesBesideMulti = 8
	maxTrampolines            = 64
)

// avoidsTrampolines reports whether kprobes should be used in place of fentry, because this kernel can preempt a
// task inside an fentry program and then skips calls on that CPU.
//
// For a return, that helps only with kprobe sessions. A plain kretprobe tracks only a few calls at a time, so it
// would miss more than fexit does.
func (m support) avoidsTrampolines(wantsReturn bool) bool {
	// A plain kprobe is a perf event, and opening it takes CAP_SYS_ADMIN.
	plain := !wantsReturn && kernel.Capabilities()&(1<<unix.CAP_SYS_ADMIN) != 0
	return m.kprobes() && m.privileged() && kernel.Preempts() && (plain || m.sessions())
}

// chooseHook picks the hook for fn, or says why none can probe it. among is the number of functions that the
// pattern matched.
func (f *finder) chooseHook(fn function, among int) (hook target.Hook, obstacle string) {
	entry, hook := f.kind.entry(), target.Kprobe
	// A kprobe: pattern that matches one function gets a plain kprobe, because a multi-kprobe does not save all the
	// registers.
	if !f.listing && f.support.multiKprobes() && (among > 1 || (entry != "kprobe" || f.wantsReturn()) && f.support.sessions()) {
		hook = target.MultiKprobe
	}
	switch {
	case !f.listing && f.support.avoidsTrampolines(f.wantsReturn()):
		return hook, ""
	case entry == "fentry" || !f.support.kprobes():
		return target.Trampoline, trampolineObstacle(fn, f.prototype(fn))
	case entry == "kprobe" || f.listing || among > maxTrampolines || hook == target.MultiKprobe && among > maxTrampolinesBesideMulti:
		return hook, ""
	}
	proto := f.prototype(fn)
	if trampolineObstacle(fn, proto) != "" || f.support.trampolines() != "" {
		return hook, ""
	}
	// Some kernels load an fentry program for a function with arguments on the stack, and refuse it only when it is
	// attached. A trial attachment is slow, so it is made only if the alternative is a kretprobe, which might miss
	// returns.
	onStack := argumentWords(proto) > len(f.kernel.Target().Arch.CallArgs)
	if onStack && !f.wantsReturn() || f.tryTrampoline(fn.Name, onStack) != nil {
		return hook, ""
	}
	return target.Trampoline, ""
}

// describeHooks names the hook of some kernel function sites, as in "fentry". If they use several hooks, it gives
// the number of sites for each.
func describeHooks(sites []*target.Site) string {
	counts := map[string]int{}
	for _, site := range sites {
		counts[hookName(site)]++
	}
	var names, counted []string
	for _, name := range []string{"fentry", "fexit", "multi-kprobes", "multi-kretprobes", "kprobes", "kretprobes"} {
		if counts[name] > 0 {
			names, counted = append(names, name), append(counted, fmt.Sprintf("%s for %d", name, counts[name]))
		}
	}
	if len(names) == 1 {
		return names[0]
	}
	return diag.List(counted, "and")
}

func hookName(site *target.Site) string {
	if !site.Hook.IsKprobe() {
		return choose(isReturn(site), "fexit", "fentry")
	}
	return choose(site.Hook.IsMultiLink(), "multi-", "") + choose(isReturn(site), "kretprobes", "kprobes")
}
