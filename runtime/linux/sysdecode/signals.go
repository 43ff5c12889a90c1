package sysdecode

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"gtr/compiler/target"
)

// SignalName returns the name of a signal, or its number if it is none.
func SignalName(number int) string {
	const firstRealTime, last = 32, 64
	switch {
	case number < 1 || number > last:
		return strconv.Itoa(number)
	case number < firstRealTime:
		return unix.SignalName(syscall.Signal(number))
	case number == firstRealTime:
		return "SIGRTMIN"
	}
	return "SIGRT_" + strconv.Itoa(number-firstRealTime)
}

func signal() kind {
	return scalar(4, func(w *writer, v uint64) { w.text(SignalName(int(int32(v)))) })
}

func signalResult() kind {
	return scalar(4, func(w *writer, v uint64) { w.out = fmt.Appendf(w.out, "%d (%s)", v, SignalName(int(v))) })
}

// signalSet is the kind of a sigset_t.
func signalSet(size int) kind {
	return scalar(size, func(w *writer, set uint64) {
		w.set(set, 8*size, func(bit int) { w.text(strings.TrimPrefix(SignalName(bit+1), "SIG")) })
	})
}

func (a *abi) signalHandler() kind {
	return scalar(a.word, func(w *writer, v uint64) {
		if v <= 1 {
			w.text([...]string{"SIG_DFL", "SIG_IGN"}[v])
		} else {
			w.hex(v)
		}
	})
}

func (a *abi) sigaction() kind {
	const hasRestorer = 0x4000000
	w := a.word
	return record(3*w+8,
		field{"sa_handler", 0, a.signalHandler()},
		field{"sa_mask", 3 * w, signalSet(8)},
		field{"sa_flags", w, a.named("sigaction")},
		field{"sa_restorer", 2 * w, onlyIf(hasBits(w, hasRestorer), a.address())},
	)
}

// SignalInfoSize is how many bytes of a siginfo_t are in use.
const SignalInfoSize = 48

// SignalInfo shows the kernel's siginfo of a signal. info has at least SignalInfoSize bytes.
func (d *Decoder) SignalInfo(native target.ABI, info string) string {
	w := &d.w
	w.out, w.abi = w.out[:0], abiOf(native)
	w.abi.signalInfo().show(w, info)
	return string(w.out)
}

// signalInfo is the kind of a siginfo_t, whose fields depend on the signal and on what caused it.
func (a *abi) signalInfo() kind {
	const fromUser, fromTimer, fromThread, fromKernel, childExited = 0, -2, -6, 0x80, 1
	word, union := a.word, 8+a.word
	sender := inOrder(union, id(4), "si_pid", "si_uid")
	value := []field{{"si_int", union + 8, signed(4)}, {"si_ptr", union + 8, a.address()}}
	return kind{size: SignalInfoSize, show: func(w *writer, b string) {
		number, code := syscall.Signal(integer(b, 4)), int32(integer(b[8:], 4))
		if number == 0 { // as waitid leaves it if no child is ready
			w.text("{}")
			return
		}
		codes, ownCodes := "si", "si_"+unix.SignalName(number)
		if code > 0 && code != fromKernel && a.group(ownCodes) != nil {
			codes = ownCodes
		}
		fields := []field{{"si_signo", 0, signal()}, {"si_code", 8, a.named(codes)}, {"si_errno", 4, onlyIf(hasBits(4, allBits), errorNumber())}}
		switch {
		case code == fromUser || code == fromThread:
			fields = append(fields, sender...)
		case code == fromTimer:
			fields = append(append(fields, field{"si_timerid", union, hex(4)}, field{"si_overrun", union + 4, signed(4)}), value...)
		case code < 0:
			fields = append(append(fields, sender...), value...)
		case number == unix.SIGCHLD:
			status := signal()
			if code == childExited {
				status = signed(4)
			}
			fields = append(append(fields, sender...), field{"si_status", union + 8, status})
			fields = append(fields, inOrder(union+8+word, signed(word), "si_utime", "si_stime")...)
		case number == unix.SIGSYS:
			call := scalar(4, func(w *writer, v uint64) { w.text("__NR_" + callerOf(b[union+word+4:], a).call(int(int32(v))).name) })
			fields = append(fields, field{"si_call_addr", union, a.address()}, field{"si_syscall", union + word, call})
		case number == unix.SIGIO:
			fields = append(fields, field{"si_band", union, signed(word)}, field{"si_fd", union + word, signed(4)})
		case a.group(ownCodes) != nil:
			fields = append(fields, field{"si_addr", union, a.address()})
		}
		record(SignalInfoSize, fields...).show(w, b)
	}}
}

// callerOf returns the ABI that the si_arch of a SIGSYS names.
func callerOf(arch string, native *abi) *abi {
	if integer(arch, 4) == unix.AUDIT_ARCH_I386 {
		return abiOf(target.I386)
	}
	return native
}

// waitStatus is the kind of the status that wait4 stores.
func waitStatus() kind {
	return scalar(4, func(w *writer, v uint64) {
		switch status := unix.WaitStatus(v); {
		case status.Exited():
			w.out = fmt.Appendf(w.out, "{WIFEXITED(s) && WEXITSTATUS(s) == %d}", status.ExitStatus())
		case status.Continued():
			w.text("{WIFCONTINUED(s)}")
		case status.Stopped():
			w.text("{WIFSTOPPED(s) && WSTOPSIG(s) == " + SignalName(int(status.StopSignal())) + "}")
		case status.CoreDump():
			w.text("{WIFSIGNALED(s) && WTERMSIG(s) == " + SignalName(int(status.Signal())) + " && WCOREDUMP(s)}")
		default:
			w.text("{WIFSIGNALED(s) && WTERMSIG(s) == " + SignalName(int(status.Signal())) + "}")
		}
	})
}
