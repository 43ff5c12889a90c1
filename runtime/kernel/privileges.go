package kernel

import (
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
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return &diag.MachineError{Problem: "cannot read this process's capabilities: " + err.Error()}
	}
	return checkCapabilities(uint64(sets[1].Effective)<<32 | uint64(sets[0].Effective))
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
