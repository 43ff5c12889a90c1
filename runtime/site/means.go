package site

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cilium/ebpf/features"
	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/perf"
)

// means are the ways to probe a kernel function or a system call, each tried on first use.
type means struct {
	// privileged is false where nothing can be tried. Scripts still compile then.
	privileged   func() bool
	kprobes      func() bool
	multiKprobes func() bool
	sessions     func() bool
	countsMisses func() bool
	syscalls     func() syscallMeans
	// trampolines returns why fentry and fexit do not work, or "".
	trampolines func() string
}

func (s *Sites) newMeans() means {
	m := means{privileged: sync.OnceValue(func() bool { return kernel.CheckPrivileges() == nil })}
	m.kprobes = sync.OnceValue(func() bool {
		_, err := perf.FindKprobePMU()
		return err == nil
	})
	m.multiKprobes = sync.OnceValue(func() bool { return m.kprobes() && m.privileged() && features.HaveBPFLinkKprobeMulti() == nil })
	m.sessions, m.syscalls = sync.OnceValue(s.trySessions), sync.OnceValue(s.chooseSyscalls)
	m.countsMisses = sync.OnceValue(s.countsMisses)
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

// checkMeans fails if the kernel lacks a whole kind of site, and names one that works.
func (s *Sites) checkMeans(r request) error {
	lack := &diag.MachineError{Remedy: "tracepoint:, rawtracepoint: and syscall: sites work here; gtr list shows them"}
	switch entry := r.kind.entry(); {
	case entry == "fentry" && s.means.trampolines() != "":
		lack.Problem = fmt.Sprintf("%s: this kernel has no fentry or fexit: %s", r, s.means.trampolines())
		if s.means.kprobes() {
			lack.Remedy = fmt.Sprintf("%s:%s works here", r.kind.asKprobe(), r.rest)
		}
	case entry == "fentry" || s.means.kprobes():
		return nil
	case s.means.trampolines() != "":
		lack.Problem = fmt.Sprintf("%s: this kernel can probe none of its functions: it has no kprobes, and no fentry", r)
	case entry == "kprobe":
		lack.Problem = fmt.Sprintf("%s: this kernel is built without kprobe events", r)
		lack.Remedy = "kernel:, fentry: and fexit: sites work here"
	default:
		return nil
	}
	return noMatchError{lack}
}

// Fentry costs least at each firing, and misses no return. But each site is a
// program to compile, load and attach, so for many sites kprobes win.
const (
	maxTrampolinesBesideMulti = 8
	maxTrampolines            = 64
)

// shunsTrampolines reports whether preemption would make fentry miss calls that kprobes see. Without
// sessions a kretprobe misses more, since it waits for only a few calls at once.
func (m means) shunsTrampolines(wantsReturn bool) bool {
	plain := !wantsReturn && kernel.Capabilities()&(1<<unix.CAP_SYS_ADMIN) != 0 // which a plain kprobe needs
	return m.kprobes() && m.privileged() && kernel.Preempts() && (plain || m.sessions())
}

// chooseHook picks the means for one of some functions, or says why there is none.
func (f *finder) chooseHook(fn function, among int) (hook target.Hook, obstacle string) {
	entry, hook := f.kind.entry(), target.Kprobe
	// A lone kprobe: site keeps a plain kprobe, which has all the registers.
	if !f.listing && f.means.multiKprobes() && (among > 1 || (entry != "kprobe" || f.wantsReturn()) && f.means.sessions()) {
		hook = target.MultiKprobe
	}
	switch {
	case !f.listing && f.means.shunsTrampolines(f.wantsReturn()):
		return hook, ""
	case entry == "fentry" || !f.means.kprobes():
		return target.Trampoline, trampolineObstacle(fn, f.prototype(fn))
	case entry == "kprobe" || f.listing || among > maxTrampolines || hook == target.MultiKprobe && among > maxTrampolinesBesideMulti:
		return hook, ""
	}
	proto := f.prototype(fn)
	if trampolineObstacle(fn, proto) != "" || f.means.trampolines() != "" {
		return hook, ""
	}
	// For arguments on the stack, only attaching tells. That is worth the wait
	// where a kretprobe might miss returns.
	onStack := argumentWords(proto) > len(f.kernel.Target().Arch.CallArgs)
	if onStack && !f.wantsReturn() || f.tryTrampoline(fn.Name, onStack) != nil {
		return hook, ""
	}
	return target.Trampoline, ""
}

// describeMeans gives "fentry" for sites of one hook, and else counts each.
func describeMeans(sites []*target.Site) string {
	var names, counted []string
	for _, hook := range []struct {
		target.Hook
		entry, exit string
	}{
		{target.Trampoline, "fentry", "fexit"},
		{target.MultiKprobe, "multi-kprobes", "multi-kretprobes"},
		{target.Kprobe, "kprobes", "kretprobes"},
	} {
		using := slices.DeleteFunc(slices.Clone(sites), func(site *target.Site) bool { return site.Hook != hook.Hook })
		if len(using) == 0 {
			continue
		}
		name := hook.entry
		if isReturn(using[0]) {
			name = hook.exit
		}
		names, counted = append(names, name), append(counted, fmt.Sprintf("%s for %d", name, len(using)))
	}
	if len(names) == 1 {
		return names[0]
	}
	return diag.List(counted, "and")
}
