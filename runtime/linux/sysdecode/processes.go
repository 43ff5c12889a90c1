package sysdecode

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/compiler/target"
)

// An exec's arguments are hard to read. At its entry, those on pages that the process has not touched are unreadable,
// and that is the rule for string literals in a child that was just forked. At its return, the memory is gone. But the
// kernel has then copied them to the new program's stack, so those copies make up for what the entry lacks.

func (c *call) isExec() bool { return c.name == "execve" || c.name == "execveat" }

// copyArguments reads the strings of an array that ends in NULL. It changes the register next.
func (p *planner) copyArguments(next register, tag target.PieceTag) {
	head := len(p.steps)
	argument := p.value(place{register: next, inMemory: true}, p.abi.word)
	p.copyString(argument, tag)
	p.increase(next, p.abi.word)
	failed := p.jump(target.ReadJumpIfEqual, argument, allBits, unreadableWord&allBits, 0)
	p.jump(target.ReadJumpUnlessEqual, argument, allBits, 0, head)
	p.land(failed)
}

// execResult is the kind of an exec's result. It reads the copies.
func (a *abi) execResult() kind {
	k := signed(8)
	k.read = func(p *planner, at place) {
		p.when(at.register, allBits, []uint32{0}, func() {
			p.copyString(p.compute(target.ReadStep{Op: target.ReadProgramName}), target.PieceOfProgramName)
			p.copyArguments(p.sum(target.StackRegister, a.word), target.PieceOfNewArgument) // argc comes first
		})
	}
	return k
}

func (w *writer) programName() *piece {
	if names := w.exit.all(target.PieceOfProgramName); len(names) > 0 && !names[0].unreadable {
		return &names[0]
	}
	return nil
}

func (a *abi) execPath() kind {
	k := a.in(cString())
	show := k.show
	k.show = func(w *writer, b string) {
		own, copied := w.entry.find(target.PieceOfString, integer(b, a.word)), w.programName()
		if own != nil && !own.truncated || copied == nil {
			show(w, b)
			return
		}
		// The kernel spells a path that starts at a descriptor as one under /dev/fd.
		if w.call.name == "execveat" && w.entry.exists() {
			if rest, isRelative := strings.CutPrefix(copied.bytes+"/", fmt.Sprintf("/dev/fd/%d/", w.word("fd"))); isRelative {
				copied.bytes = strings.TrimSuffix(rest, "/")
			}
		}
		w.string(copied)
	}
	return k
}

// execEnvironment shows only the address, which is known only from the entry.
func (a *abi) execEnvironment() kind {
	return scalar(a.word, func(w *writer, address uint64) {
		if !w.entry.exists() && w.hasReplacedProgram() {
			w.text("...")
		} else {
			w.address(address)
		}
	})
}

func (a *abi) execArguments() kind {
	k := scalar(a.word, func(w *writer, address uint64) {
		arguments := w.execArguments()
		if len(arguments) == 0 || arguments[0].address == unreadableWord {
			w.address(address)
			return
		}
		w.text("[")
		items, words := list{w: w, separator: ", "}, []string(nil)
		for _, p := range arguments {
			if p.address == 0 || p.address == unreadableWord {
				break
			}
			if items.next(); p.unreadable {
				w.address(p.address)
			} else {
				w.string(&p)
				words = append(words, w.content)
			}
		}
		if !isWhole(arguments) {
			items.next()
			w.text("...")
		}
		w.text("]")
		w.content, w.hasContent = strings.Join(words, " "), true
	})
	k.read = func(p *planner, at place) { p.copyArguments(p.sum(at.register, 0), target.PieceOfArgument) }
	return k
}

func isWhole(arguments []piece) bool {
	return len(arguments) > 0 && arguments[len(arguments)-1].address == 0
}

// execArguments returns the pieces of an exec's arguments. Each is from the entry if it could be read there.
func (w *writer) execArguments() []piece {
	early, late := w.entry.all(target.PieceOfArgument), w.exit.all(target.PieceOfArgument)
	if w.hasReplacedProgram() {
		late = w.withoutInterpreter(w.exit.all(target.PieceOfNewArgument), early)
	}
	for i, p := range late {
		switch {
		case i == len(early) && !isWhole(early):
			early = append(early, p)
		case i < len(early) && early[i].address != 0 && (early[i].unreadable || early[i].truncated):
			early[i] = p
		}
	}
	return early
}

// withoutInterpreter takes the arguments of a new program. For a script, the kernel has put the interpreter and its
// option in front, and the script's path in place of the first argument. It removes those in front.
func (w *writer) withoutInterpreter(arguments, given []piece) []piece {
	if isWhole(arguments) && isWhole(given) {
		return arguments[max(len(arguments)-len(given), 0):]
	}
	script := w.programName()
	if script == nil || len(arguments) == 0 || !path.IsAbs(arguments[0].bytes) || path.Base(arguments[0].bytes) == path.Base(script.bytes) {
		return arguments
	}
	at := slices.IndexFunc(arguments[:min(len(arguments), 3)], func(p piece) bool { return p.bytes == script.bytes })
	return arguments[max(at, 0):]
}

// cloneFlags is the kind of the flags of clone, whose low byte is the signal that the child sends when it ends.
func (a *abi) cloneFlags() kind {
	g := a.group("clone")
	return scalar(4, func(w *writer, v uint64) {
		flags, number := v&^unix.CSIGNAL, int(v&unix.CSIGNAL)
		parts := list{w: w, separator: "|"}
		if flags != 0 || number == 0 {
			parts.next()
			g.show(w, flags)
		}
		if number != 0 {
			parts.next()
			w.text(SignalName(number))
		}
	})
}

func (a *abi) cloneArgs() kind {
	address := scalar(8, (*writer).address)
	with := func(flags uint64) kind { return onlyIf(hasBits(0, flags), address) }
	return record(64,
		field{"flags", 0, a.namedOfSize("clone", 8)},
		field{"pidfd", 8, with(unix.CLONE_PIDFD)},
		field{"child_tid", 16, with(unix.CLONE_CHILD_SETTID | unix.CLONE_CHILD_CLEARTID)},
		field{"parent_tid", 24, with(unix.CLONE_PARENT_SETTID)},
		field{"exit_signal", 32, signal()},
		field{"stack", 40, address},
		field{"stack_size", 48, hex(8)},
		field{"tls", 56, with(unix.CLONE_SETTLS)},
	)
}

// rlimit is the kind of a struct rlimit, with the name of its greatest value.
func rlimit(size int, infinity string) kind {
	return alike(scalar(size, func(w *writer, v uint64) {
		switch {
		case signExtend(v, size) == -1:
			w.text(infinity)
		case v > 1024 && v%1024 == 0:
			w.unsigned(v / 1024)
			w.text("*1024")
		default:
			w.unsigned(v)
		}
	}), "rlim_cur", "rlim_max")
}

// prctlArguments returns the rules for the arguments of prctl, whose number and meaning depend on the option.
func (a *abi) prctlArguments() []rule {
	const (
		takeNone = "PR_GET_DUMPABLE PR_GET_KEEPCAPS PR_GET_SECCOMP PR_GET_SECUREBITS PR_GET_TIMERSLACK"
		takeOne  = "PR_SET_NAME PR_GET_NAME PR_SET_PDEATHSIG PR_GET_PDEATHSIG PR_CAPBSET_READ PR_CAPBSET_DROP PR_SET_DUMPABLE " +
			"PR_SET_KEEPCAPS PR_SET_SECUREBITS PR_SET_TIMERSLACK PR_SET_CHILD_SUBREAPER PR_GET_CHILD_SUBREAPER PR_SET_PTRACER"
	)
	return []rule{
		{"prctl", "option", a.named("prctl")},
		{"prctl", "arg2", a.by("option", allBits, "prctl", hex(a.word),
			choice{takeNone, ignored()},
			choice{"PR_SET_NAME", a.in(cString())},
			choice{"PR_GET_NAME", a.out(cString())},
			choice{"PR_SET_PDEATHSIG", signal()},
			choice{"PR_SET_SECCOMP", a.named("seccomp_mode")},
			choice{"PR_GET_PDEATHSIG", a.out(boxed(signal()))},
			choice{"PR_GET_CHILD_SUBREAPER", a.out(boxed(signed(4)))},
			choice{"PR_CAPBSET_READ PR_CAPBSET_DROP", a.named("capability")},
			choice{"PR_SET_DUMPABLE PR_SET_KEEPCAPS PR_SET_TIMERSLACK PR_SET_CHILD_SUBREAPER PR_SET_NO_NEW_PRIVS PR_SET_PTRACER", signed(a.word)})},
		{"prctl", "arg3", a.by("option", allBits, "prctl", hex(a.word),
			choice{takeNone + " " + takeOne, ignored()}, choice{"PR_SET_SECCOMP", a.filterProgram()})},
		{"prctl", "arg4 arg5", a.by("option", allBits, "prctl", hex(a.word), choice{takeNone + " PR_SET_SECCOMP " + takeOne, ignored()})},
	}
}

// capabilities is the kind of the data of capget and capset. That is two structs, with the low and the high halves of
// three sets.
func (a *abi) capabilities() kind {
	const half = 12
	g := a.group("capability")
	set := kind{size: 4, show: func(w *writer, b string) {
		w.set(integer(b, 4)|integer(b[half:], 4)<<32, len(g.constants), func(bit int) { g.show(w, uint64(bit)) })
	}}
	return record(2*half, inOrder(0, set, "effective", "permitted", "inheritable")...)
}

// filterProgram is the kind of a pointer to a struct sock_fprog.
func (a *abi) filterProgram() kind {
	return a.in(one(record(2*a.word, field{"len", 0, unsigned(2)}, field{"filter", a.word, a.address()})))
}

// ipcFlags is the kind of the flags that create an object of System V IPC, whose low bits are its mode.
func (a *abi) ipcFlags() kind {
	g := a.group("ipc")
	return scalar(4, func(w *writer, v uint64) {
		if v&^0o777 != 0 {
			g.show(w, v&^0o777)
			w.text("|")
		}
		w.octal(v & 0o777)
	})
}

const allBits = math.MaxUint32
