package kernel

import (
	"errors"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
)

// CheckPrivileges returns a *diag.MachineError, which names what is missing, if
// this process may not load and attach tracing programs.
func CheckPrivileges() error {
	if namespace("user", initialUserNamespace) != initialUserNamespace {
		return &diag.MachineError{
			Problem: "tracing needs CAP_BPF and CAP_PERFMON, or CAP_SYS_ADMIN, and those of a user namespace do not count",
			Remedy:  "run gtr as root on the host, or in a container that shares the host's user namespace",
		}
	}
	return checkCapabilities(Capabilities())
}

// Capabilities returns this process's effective capabilities, as a bit mask.
func Capabilities() uint64 {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) // fails only for bad arguments
	return uint64(sets[1].Effective)<<32 | uint64(sets[0].Effective)
}

// WhyForbidden explains an EPERM or EACCES from the bpf or perf_event_open call.
func WhyForbidden() *diag.MachineError {
	if lack, is := errors.AsType[*diag.MachineError](CheckPrivileges()); is {
		return lack
	}
	if Capabilities()&(1<<unix.CAP_SYS_ADMIN) == 0 {
		return &diag.MachineError{
			Problem: "the kernel does not permit it without CAP_SYS_ADMIN",
			Remedy:  "run gtr with sudo. That capability is needed for kprobes, for modules, for uprobes on older kernels, and for all perf events if kernel.perf_event_paranoid is above 2",
		}
	}
	return &diag.MachineError{
		Problem: "the kernel does not permit it",
		Remedy:  "a seccomp filter, a security module or lockdown may forbid it even to root; gtr info shows what works",
	}
}

func checkCapabilities(effective uint64) error {
	var missing []string
	if effective&(1<<unix.CAP_BPF) == 0 {
		missing = append(missing, "CAP_BPF")
	}
	if effective&(1<<unix.CAP_PERFMON) == 0 {
		missing = append(missing, "CAP_PERFMON")
	}
	if len(missing) == 0 || effective&(1<<unix.CAP_SYS_ADMIN) != 0 {
		return nil
	}
	return &diag.MachineError{
		Problem: "not allowed to trace: this process lacks " + diag.List(missing, "and") + " (CAP_SYS_ADMIN would also do)",
		Remedy:  "run gtr with sudo; in a container, add --cap-add BPF --cap-add PERFMON, or --privileged",
	}
}
