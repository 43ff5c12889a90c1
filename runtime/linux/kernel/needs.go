package kernel

import (
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"
	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
)

// CheckFeatures returns a *diag.MachineError if the kernel is too old for gtr, or
// locked down. It tries each feature, which takes privileges and some time, so
// it is for when the kernel has refused something.
func CheckFeatures() error {
	helper := func(fn asm.BuiltinFunc) error { return features.HaveProgramHelper(ebpf.RawTracepoint, fn) }
	var missing []string
	for _, feature := range []struct {
		name string
		err  error
	}{
		{"BPF ring buffers", features.HaveMapType(ebpf.RingBuf)},
		{"bpf_get_current_task_btf", helper(asm.FnGetCurrentTaskBtf)},
		{"bpf_task_pt_regs", helper(asm.FnTaskPtRegs)},
		{"bpf_loop", helper(asm.FnLoop)},
	} {
		if errors.Is(feature.err, ebpf.ErrNotSupported) {
			missing = append(missing, feature.name)
		}
	}
	switch {
	case lacksBPF():
		return &diag.MachineError{Problem: "this kernel has no bpf system call", Remedy: "use one built with CONFIG_BPF_SYSCALL, and no sandbox that hides it"}
	case missing != nil:
		return TooOld(diag.List(missing, "and"))
	// This helper is older than all those. The library puts it in the place of a refused bpf_probe_read_kernel.
	case errors.Is(helper(asm.FnProbeRead), ebpf.ErrNotSupported):
		return &diag.MachineError{
			Problem: "the kernel is in lockdown for confidentiality, and lets no probe read its memory",
			Remedy:  "boot with lockdown=integrity, under which gtr works; Secure Boot may be what turns lockdown on",
		}
	}
	return nil
}

func lacksBPF() bool {
	_, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_MAP_CREATE, 0, 0)
	return errno == unix.ENOSYS
}

// TooOld returns the error for a kernel that lacks what Linux 6.1 has.
func TooOld(lacks string) error {
	return &diag.MachineError{
		Problem: fmt.Sprintf("this kernel (%s) is too old: it lacks %s", Release(), lacks),
		Remedy:  "gtr needs Linux 6.1 or later, or a kernel that has been given those features",
	}
}

// Lockdown returns the mode that securityfs shows, or "" if that is not mounted.
func Lockdown() string {
	modes, _ := os.ReadFile("/sys/kernel/security/lockdown")
	if current := regexp.MustCompile(`\[(\w+)]`).FindSubmatch(modes); current != nil {
		return string(current[1])
	}
	return ""
}
