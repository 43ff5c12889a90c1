package sema

import (
	"math"

	"gtr/compiler/builtin"
	"gtr/compiler/capture"
)

// An implementation checks a call of a builtin, adds its code, and returns its results.
type implementation func(*builtinCall) list

// implementations has a row for each builtin that package builtin declares for probes.
func implementations() map[string]implementation {
	type call = *builtinCall
	all := map[string]implementation{
		"print":  none(call.print),
		"printf": none(call.printf),
		"exit":   none(call.exit),
		"now":    integerFrom(OpNow),

		"pid":     ofTask(OpPID),
		"tid":     ofTask(OpTID),
		"ppid":    ofTask(OpPPID),
		"uid":     ofTask(OpUID),
		"gid":     ofTask(OpGID),
		"cgroup":  ofTask(OpCgroup),
		"comm":    one(call.comm),
		"cpu":     integerFrom(OpCPU),
		"task":    one(call.task),
		"traced":  one(call.traced),
		"holding": one(call.holding),
		"site":    one(call.siteName),
		"func":    one(call.funcName),
		"reg":     one(call.register),
		"kstack":  one(call.kernelStack),
		"ustack":  one(call.userStack),
		"within":  one(call.within),
		"random":  integerFrom(OpRandom),
		"serial":  integerFrom(OpSerial),

		"in_interrupt": one(call.inInterrupt),

		"container":   one(call.container),
		"cgroup_path": one(call.cgroupPath),
		"charge_to":   none(call.chargeTo),

		"frame.depth":     one(call.frameDepth),
		"frame.goroutine": one(call.goroutine),
		"frame.arg":       one(call.frameArg),
		"frame.result":    one(call.frameResult),

		"signal":   none(call.signal),
		"override": none(call.override),

		"str":   one(call.readString),
		"buf":   one(call.readBuffer),
		"argv":  one(call.argv),
		"path":  one(call.filePath),
		"vma":   one(call.mapping),
		"ksym":  asSymbol(OpConvert),
		"usym":  asSymbol(OpFrame),
		"ip":    one(call.ipAddress),
		"ntohs": swapBytes(2),
		"ntohl": swapBytes(4),
		// A direct call of try never gets here: checker.call handles it, before the argument is evaluated.
		"try": none(func(c call) { fail(c.at, "write try(expr)", "try cannot be called through another function") }),

		"syscall.capture":  one(call.captureSyscall),
		"cast":             one(call.cast),
		"sizeof":           one(call.typeSize),
		"offsetof":         one(call.fieldOffset),
		"container_of":     one(call.containerOf),
		"kaddr":            one(call.kernelAddress),
		"kvar":             one(call.kernelVariable),
		"uaddr":            one(call.userAddress),
		"uvar":             one(call.userVariable),
		"deref":            one(call.deref),
		"nameof":           one(call.nameOf),
		"cdef":             one(call.declareTypes),
		"kernel.has_field": one(call.hasField),
		"kernel.enum":      one(call.kernelEnum),

		"assert":   call.assert,
		"error":    none(call.raise),
		"ipairs":   one(func(c call) value { return c.iteratorOver(true) }),
		"pairs":    one(func(c call) value { return c.iteratorOver(false) }),
		"select":   call.selectArgs,
		"type":     one(func(c call) value { return c.typeName(c.arg(0)) }),
		"tostring": one(func(c call) value { return c.toString(c.arg(0)) }),

		"math.abs":   one(call.absolute),
		"math.min":   one(func(c call) value { return c.extreme(false) }),
		"math.max":   one(func(c call) value { return c.extreme(true) }),
		"math.floor": rounding(math.Floor),
		"math.ceil":  rounding(math.Ceil),
		"math.ult":   one(call.unsignedLess),

		"string.len":        one(func(c call) value { return c.stringLength(c.arg(0), c.role(0), c.at) }),
		"string.sub":        one(func(c call) value { return c.substring(c.arg(0), c.arg(1), c.optional(2)) }),
		"string.byte":       call.stringByte,
		"string.find":       call.stringFind,
		"string.startswith": one(call.hasAffix),
		"string.endswith":   one(call.hasAffix),
		"string.unpack":     call.stringUnpack,
	}
	for kind := capture.Count; kind <= capture.Hist; kind++ {
		all[kind.String()] = none(func(c call) { c.inlineAggregate(kind) })
	}
	return all
}

// one implements a builtin that has one result.
func one(check func(*builtinCall) value) implementation {
	return func(call *builtinCall) list { return single(check(call), call.at) }
}

// none implements a builtin that has no result.
func none(check func(*builtinCall)) implementation {
	return func(call *builtinCall) list {
		check(call)
		return list{}
	}
}

// integerFrom implements a builtin that takes nothing, and gives the integer result of one operation.
func (call *builtinCall) inInterrupt() value { return call.test(OpInInterrupt, call.at) }

func integerFrom(op Op) implementation {
	return one(func(call *builtinCall) value { return call.word(op, call.at) })
}

// A probeBuiltin is a builtin's declaration together with its implementation for probes.
type probeBuiltin struct {
	builtin.Builtin
	check implementation
}

// probeBuiltins returns the builtins that probes may call, by name.
func probeBuiltins() map[string]probeBuiltin {
	all, implemented := map[string]probeBuiltin{}, implementations()
	for _, b := range builtin.All() {
		if b.Side&builtin.Probe != 0 {
			all[b.Name] = probeBuiltin{b, implemented[b.Name]}
		}
	}
	return all
}
