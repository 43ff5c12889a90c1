package sema

import (
	"fmt"
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

const (
	maxSignal = 64
	maxErrno  = 4095
	// signalNames is in the order of the signals' numbers, which both architectures share.
	signalNames = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT " +
		"CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
)

func (call *builtinCall) requireUnsafe(does string) {
	if !call.probe.Unsafe {
		fail(call.at, "give gtr the flag --unsafe; without it, a probe never changes a program", "%s %s, and so needs --unsafe", call.name, does)
	}
}

func (call *builtinCall) signal() {
	call.requireUnsafe("sends a signal to the traced process")
	if call.site.consulted = true; call.site.Hook.Iterates() || !call.site.Hook.IsAboutTask() {
		call.site.failAtSite(call.at, "host code can run kill, by os.execute", "does not run in a traced task, so it has none to signal")
	}
	number := call.arg(0)
	if name, isName := constantOf[capture.String](number.value); isName {
		known := 1 + slices.Index(strings.Fields(signalNames), strings.TrimPrefix(strings.ToUpper(string(name)), "SIG"))
		if known == 0 {
			fail(number.at, `name it as in "TERM" or "SIGSTOP", or give its number`, "there is no signal named '%s'", name)
		}
		number.value = knownInt(int64(known))
	}
	sent := call.inRange(number, 1, maxSignal, "a signal's number", "")
	call.faultOn(call.test(OpSignal, call.at, sent), "the signal could not be sent, as happens in a kernel thread or one that is exiting")
}

func (call *builtinCall) override() {
	call.requireUnsafe("makes a call fail")
	if call.site.consulted = true; call.site.Overrides == target.CannotOverride {
		call.site.failAtSite(call.at, "it works in probe(), at the entry of a system call or a kernel function", "has no call that %s could make fail", call.name)
	}
	call.apply(OpOverride, types.Type{}, call.at, call.inRange(call.arg(0), -maxErrno, -1, "a negative error number", "write it as in -linux.errno.ENOSPC"))
}

// inRange returns an integer argument. One outside a range is an error if it is a constant, and otherwise a fault.
func (call *builtinCall) inRange(t term, least, most int64, what, hint string) *Node {
	n, problem := call.integer(t, call.role(0)), fmt.Sprintf("%s takes %s, from %d to %d", call.name, what, least, most)
	if constant, isConstant := constantOf[capture.Int](t.value); !isConstant {
		call.faultOn(call.test(OpUnsignedLess, t.at, intNode(most-least), call.word(OpSub, t.at, n, intNode(least))), problem)
	} else if int64(constant) < least || int64(constant) > most {
		fail(t.at, hint, "%s", problem)
	}
	return n
}
