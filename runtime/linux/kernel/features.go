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

// CheckFeatures returns a *diag.MachineError if the kernel is too old for gtr, or is locked
// down. It tries each feature, which needs privileges and takes some time, so call it only to
// explain why the kernel has refused something.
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
	// bpf_probe_read is older than all of those, so only lockdown can make it unavailable. It
	// is also the helper that the ebpf library substitutes when the kernel refuses
	// bpf_probe_read_kernel.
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

// TooOld returns the error for a kernel that lacks a feature that Linux 6.1 has.
func TooOld(lacks string) error {
	return &diag.MachineError{
		Problem: fmt.Sprintf("this kernel (%s) is too old: it lacks %s", Release(), lacks),
		Remedy:  "gtr needs Linux 6.1 or later, or a kernel that has been given those features",
	}
}

// Lockdown returns the kernel's lockdown mode, or "" if securityfs is not mounted.
func Lockdown() string {
	modes, _ := os.ReadFile("/sys/kernel/security/lockdown")
	if current := regexp.MustCompile(`\[(\w+)]`).FindSubmatch(modes); current != nil {
		return string(current[1])
	}
	return ""
}
