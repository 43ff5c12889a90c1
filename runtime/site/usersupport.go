package site

import (
	"errors"
	"math"
	"os"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
)

// This file tests which ways of probing user code work on this kernel.

func chooseUserHook() (target.Hook, error) {
	if _, err := os.Stat("/sys/bus/event_source/devices/uprobe/type"); err != nil {
		if kernel.CheckPrivileges() != nil || features.HaveBPFLinkUprobeMulti() != nil {
			return target.Uprobe, &diag.MachineError{Problem: "this kernel is built without uprobe events", Remedy: "use one with CONFIG_UPROBE_EVENTS"}
		}
	}
	if kernel.CheckPrivileges() == nil && multiUprobesFollowThreads() {
		return target.MultiUprobe, nil
	}
	return target.Uprobe, nil
}

// multiUprobesFollowThreads reports whether the kernel has multi-uprobe links that fire in all
// the threads of a process. In the first kernels with such links, they fired in only one. The
// fix for that also changed the error for a negative pid from ESRCH to EINVAL, so this tests
// for that.
func multiUprobesFollowThreads() bool {
	if features.HaveBPFLinkUprobeMulti() != nil {
		return false
	}
	prog, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.Kprobe, AttachType: ebpf.AttachTraceUprobeMulti,
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
	if err != nil {
		return false
	}
	defer func() { _ = prog.Close() }()
	self, err := link.OpenExecutable("/proc/self/exe")
	if err == nil {
		_, err = self.UprobeMulti(nil, prog, &link.UprobeMultiOptions{Addresses: []uint64{1}, PID: math.MaxUint32})
	}
	return errors.Is(err, unix.EINVAL)
}

// tryEmulatedReturns reports whether a multi-uprobe's program can carry out a ret instruction
// itself. That takes a kernel which lets it write the registers, and whose types show how to find
// the other attachments on an instruction.
func (s *Sites) tryEmulatedReturns() bool {
	k := s.kernel.Target()
	if hook, _ := s.user.hook(); !hook.IsMultiLink() || k.Arch.Name != "amd64" || !k.KnowsTypes {
		return false
	}
	trial, err := ebpf.NewProgramWithOptions(&ebpf.ProgramSpec{
		Name: "gtr_trial", Type: ebpf.Kprobe, AttachType: ebpf.AttachTraceUprobeMulti, License: "GPL",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.StoreMem(asm.R1, int16(k.Arch.InstructionPointer), asm.R0, asm.DWord), asm.Return()},
	}, ebpf.ProgramOptions{LogDisabled: true})
	return err == nil && trial.Close() == nil && s.hasField("struct bpf_uprobe", "consumer.cons_node") &&
		s.hasField("struct bpf_uprobe_multi_run_ctx", "uprobe") && s.hasField("struct bpf_uprobe_multi_run_ctx", "session_ctx.run_ctx")
}

// tryUprobeCalls reports whether the kernel turns a probed ten-byte nop into a system call, which
// is quicker than a trap. Such a kernel answers EPROTO if anyone else makes that call.
func (s *Sites) tryUprobeCalls() bool {
	const uprobeCall = 336
	// Seccomp always allows the call on a kernel that has it, but may kill gtr on any other.
	if s.kernel.Target().Arch.Name != "amd64" || !s.kernel.Target().KnowsTypes || s.declaration("", "handle_syscall_uprobe") == nil {
		return false
	}
	_, _, errno := unix.RawSyscall(uprobeCall, 0, 0, 0)
	return errno == unix.EPROTO
}
