package site

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
)

// errNotSupported is ENOTSUPP. The number is meant to stay inside the kernel, but the bpf system call returns it.
const errNotSupported = unix.Errno(524)

// A PointError says that the kernel refused to attach to one site. It unwraps
// to a *diag.MachineError.
type PointError struct {
	Site   *target.Site
	Reason string

	remedy string
	errno  unix.Errno
}

func (e *PointError) Error() string {
	return e.Unwrap().Error()
}

func (e *PointError) Unwrap() error {
	return &diag.MachineError{Problem: fmt.Sprintf("cannot attach to %s: %s", e.Site.Name, e.Reason), Remedy: e.remedy}
}

// isAboutSite reports whether the problem lies with this site. If a resource has run out, the next site would fail
// too, so there is no point in skipping this one.
func (e *PointError) isAboutSite() bool {
	return kernel.Shortage("attach", e.errno, "") == nil
}

// refusal turns the error of an attempt to attach into a reason and a remedy. The kernel gives only an error
// number, whose meaning depends on the hook.
func refusal(site *target.Site, err error) *PointError {
	e := &PointError{Site: site, Reason: err.Error()}
	e.errno, _ = errors.AsType[unix.Errno](err)
	isKprobe := site.Hook.IsKprobe()
	switch short := kernel.Shortage("attach", err, ""); {
	case short != nil:
		e.Reason, e.remedy = e.errno.Error(), short.Remedy
	case e.errno == unix.EPERM || e.errno == unix.EACCES:
		why := kernel.WhyForbidden()
		e.Reason, e.remedy = why.Problem, why.Remedy
	case e.errno == unix.E2BIG:
		e.Reason, e.remedy = "it has as many programs attached as the kernel allows", "stop another tracer"
	case site.Hook.InUserCode() && (e.errno == errNotSupported || e.errno == unix.ENOEXEC || e.errno == unix.EOPNOTSUPP):
		e.Reason = "the kernel cannot probe the instruction there"
	case site.Hook.InUserCode() && e.errno == unix.EIO:
		e.Reason, e.remedy = "its file is on a file system that takes no uprobes", "run a copy from another"
	case e.errno == unix.EILSEQ, isKprobe && e.errno == unix.EINVAL && site.Attach.Offset != 0:
		e.Reason = "no instruction that the kernel can probe starts there"
		if e.errno == unix.EINVAL {
			e.Reason += ", or it forbids probing " + site.Attach.Symbol
		}
		e.remedy = "take the offset from a disassembly of this kernel, or try the next instruction"
	case isKprobe && e.errno == unix.EINVAL, isKprobe && site.Hook.IsMultiLink() && e.errno == unix.ENOENT && isLoaded(site.Attach.Module):
		e.Reason = "the kernel forbids probing this function"
	case isKprobe && e.errno == unix.EADDRNOTAVAIL:
		e.Reason = "several functions have this name, and the kernel hides their addresses"
	case site.Hook.Context() == target.RecordContext && e.errno == unix.EINVAL:
		e.Reason = "it is another tool's dynamic event, not a tracepoint of the kernel"
	case site.Hook.Context() == target.TrampolineContext && (e.errno == errNotSupported || errors.Is(err, ebpf.ErrNotSupported)):
		e.Reason, e.remedy = "fentry cannot take this function's arguments", "use kernel: or kprobe:"
	case e.errno == unix.ENOENT:
		e.Reason = "the kernel does not have it, or its module has been unloaded"
	}
	return e
}

func isLoaded(module string) bool { return module == "" || kernel.ModuleInstance(module) != 0 }

// perfRefusal explains why the kernel refused to open the named perf event.
func perfRefusal(name string, err error) error {
	refused := refusal(&target.Site{Name: name, Hook: target.PerfEvent}, err)
	switch isWatchpoint := strings.HasPrefix(name, "watchpoint:"); {
	case refused.errno == unix.EMFILE:
		refused.remedy = "it takes one for each thread or CPU, or for both: raise the limit (ulimit -n)"
	case isWatchpoint && refused.errno == unix.ENOSPC:
		refused.Reason, refused.remedy = "the processor's debug registers are all in use", "most have four: watch fewer addresses, and stop any debugger"
	case isWatchpoint && isAbsent(err):
		refused.Reason = "the processor or the kernel cannot watch that address in that way"
	case refused.errno == unix.EBUSY:
		refused.Reason = "another program has the PMU to itself"
	}
	return refused
}
