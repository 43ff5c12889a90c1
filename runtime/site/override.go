package site

import (
	"fmt"
	"strings"
	"sync"

	"github.com/cilium/ebpf"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// ForOverride returns the form of a site at which a probe can make the call fail. It returns the site
// itself if that is not the entry of a system call or kernel function, and nil for a system call that
// only 32-bit programs make. Its errors are those of Resolve.
func (s *Sites) ForOverride(site *target.Site) (*target.Site, error) {
	switch {
	case isReturn(site) || site.Iterator || site.Attach.Offset != 0:
	case site.Hook.IsSyscall():
		return s.beforeSeccomp(site)
	case site.Hook.InKernelCode() && site.Hook.ProbesFunctions():
		return s.modifyingReturn(site)
	}
	return site, nil
}

func (s *Sites) modifyingReturn(site *target.Site) (*target.Site, error) {
	proto := s.rawPrototype(site.Func)
	if obstacle := s.support.trampolines(); obstacle != "" {
		return nil, &diag.MachineError{Problem: fmt.Sprintf("cannot override %s: that needs fentry, and %s", site.Func, obstacle)}
	}
	if proto == nil || s.tryTracing(ebpf.AttachModifyReturn, site.Func, false) != nil {
		return nil, &diag.Error{
			Message: "this kernel does not let " + site.Func + " be overridden",
			Hint:    "it allows the security_ functions, and those in /sys/kernel/debug/error_injection/list if it has that file",
		}
	}
	if result, _ := types.ScalarOf(proto.Return); !result.Signed && !strings.Contains(types.CName(proto.Return), "*") {
		return nil, &diag.Error{Message: fmt.Sprintf("%s returns %s, so it cannot fail with an error number", site.Func, types.CName(proto.Return))}
	}
	return s.intern(siteKey{name: "override:" + site.Name}, func() *target.Site {
		return &target.Site{
			Name: site.Name, Func: site.Func, Hook: target.Trampoline, Overrides: target.ByResult, Attach: site.Attach,
			Args: sync.OnceValue(func() []target.Arg { return trampolineArgs(proto) }),
		}
	}), nil
}

// beforeSeccomp returns a site for a system call that fires before seccomp decides on it, which the
// tracepoint sys_enter does not. Most kernels let BPF override no system call, but all have seccomp.
func (s *Sites) beforeSeccomp(site *target.Site) (*target.Site, error) {
	command := s.run.Target.Command
	switch {
	case site.Call.IsRare():
		return nil, nil
	case !s.run.OnlyCompiles && (command == nil || command.Released()):
		return nil, &diag.Error{
			Message: "a system call can be overridden only in a command that gtr has yet to start",
			Hint:    "give the command after --; in a running process, override a kernel function, such as kernel:security_file_open",
		}
	}
	if s.seccompFilters == nil {
		s.seccompFilters = s.findSeccompFilters()
	}
	if s.seccompFilters == nil {
		return nil, &diag.MachineError{Problem: "cannot override a system call: that needs a kernel with seccomp and kprobes", Remedy: "gtr info shows what this kernel has"}
	}
	return s.intern(siteKey{name: "override:" + site.Name}, func() *target.Site {
		return &target.Site{
			Name: site.Name, Func: site.Func, Args: site.Args, Call: site.Call,
			Hook: s.seccompFilters.Hook, Attach: s.seccompFilters.Attach, Overrides: target.BySeccomp,
		}
	}), nil
}

// findSeccompFilters returns a kprobe's site at the function that runs a task's filters, or nil.
func (s *Sites) findSeccompFilters() *target.Site {
	for _, name := range []string{"__seccomp_permit_syscall", "__secure_computing"} {
		if match, err := s.Resolve("kprobe:"+name, Options{}); err == nil {
			return match.Sites[0]
		}
	}
	return nil
}
