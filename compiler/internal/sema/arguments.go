package sema

import (
	"fmt"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/capture"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// argument evaluates args.name or args[position].
func (r *reader) argument(key term, at diag.Span) value {
	if position, ok := constantOf[capture.Int](key.value); ok {
		return r.argumentAt(int64(position), at)
	}
	name, ok := constantOf[capture.String](key.value)
	if !ok {
		fail(key.at, "a loop with constant bounds gives constants", "an argument must be named or numbered by a constant")
	}
	var names []string
	for _, arg := range r.site.siteArgs() {
		if arg.Name == string(name) {
			return r.readArg(arg, OpArgument, at)
		}
		if arg.Name != "" && !arg.Unnumbered {
			names = append(names, arg.Name)
		}
	}
	if name == "raw" && r.site.Hook.Context() == target.RecordContext {
		return r.rawRecord(at)
	}
	hint := diag.Offer(string(name), names, "it has")
	switch {
	case name == "ret" || name == "retval":
		hint = "the result is the second parameter of a function at a return: function(args, ret)"
	case len(names) == 0 && len(r.site.siteArgs()) > 0:
		hint = "its arguments have no names here: use args[1], args[2] and so on"
		if why := r.site.siteArgs()[0].WhyUntyped; why != "" {
			hint += "; " + why
		}
	case hint == "" && len(names) > 0:
		hint = fmt.Sprintf("gtr list -v %s shows its arguments", r.site.Name)
	}
	r.site.failAtSite(key.at, hint, "has no argument '%s'", name)
	return nil
}

func (r *reader) argumentAt(position int64, at diag.Span) value {
	args := r.site.numberedArgs()
	if position >= 1 && position <= int64(len(args)) {
		return r.readArg(args[position-1], OpArgument, at)
	}
	// Every system call has all six argument registers, so one probe can show the arguments of any
	// call.
	if registers := r.kernel.Arch.SyscallArgs; r.site.Hook.IsSyscall() && position >= 1 && position <= int64(len(registers)) {
		return r.readArg(target.Arg{Loc: r.kernel.Arch.SyscallArgument(int(position-1), int(position-1), target.ZeroExtended)}, OpArgument, at)
	}
	hint := ""
	if position == 0 {
		hint = "arguments count from 1"
	}
	r.site.failAtSite(at, hint, "has no argument %d: it has %d", position, len(args))
	return nil
}

func (r *reader) returnValue(at diag.Span) value {
	r.site.consultSharedBySyscalls()
	site := r.site.Site
	if r.probe.Span {
		site = site.Return
	}
	if !r.site.atReturn {
		hint := "only a return has a result"
		if site.Return != nil {
			hint = fmt.Sprintf("probe %s, or use span", site.Return.Name)
		}
		return unusable{fmt.Sprintf("%s is no return, so its function gets only args", site.Name), hint}
	}
	arg := site.Result()
	if _, isVoid := arg.Type.(*btf.Void); isVoid {
		return known{}
	}
	if arg.Loc.Kind == target.Unavailable {
		return unusable{problem: fmt.Sprintf("the result of %s cannot be read here: %s", site.Func, arg.Loc.Reason)}
	}
	return r.readArg(arg, OpSiteWord, at)
}

// skipResult ends the path in a fault if t is the return value and the probe has several sites. A
// wildcard may match one function whose result cannot be used, and that must not make the probe
// fail to compile for all the others.
func (b *builder) skipResult(t term) {
	if b.site.atReturn && t.value == b.result && len(b.probe.Sites) > 1 {
		b.faultIf(term{knownBool(true), t.at}, true, fmt.Sprintf("the result of %s cannot be read as an integer", b.site.Func))
	}
}

func (r *reader) readArg(arg target.Arg, op Op, at diag.Span) value {
	place := cPlace{op: op, loc: arg.Loc, user: arg.User}
	_, isScalar := types.ScalarOf(arg.Type)
	switch {
	case arg.Loc.Kind == target.Unavailable:
		r.unavailable(arg.Loc.Reason, at)
	case arg.Loc.Kind == target.IsUserAddress:
		return r.test(OpLessEqual, at, intNode(0), r.contextWord(arg.Loc.Offset, at))
	case arg.Loc.Kind == target.PerfRaw:
		return r.perfRaw(at)
	case arg.Type == nil:
		word := r.readAligned(place, 0, types.WordSize, at)
		word.untyped = true
		return word
	case arg.Loc.Kind == target.DataLoc || arg.Loc.Kind == target.RelLoc:
		return r.dynamicField(arg, at)
	case r.site.Hook.Context() == target.RecordContext && !isScalar:
		place = cPlace{address: r.word(OpContext, at), offset: arg.Loc.Offset}
	}
	v := r.load(place, arg.Type, at)
	if n, isNode := v.(*Node); isNode {
		n.display = func() *types.Display { return r.site.displayOf(arg) }
	}
	return v
}

func (call *builtinCall) register() value {
	name := strings.ToLower(call.constantString(call.arg(0), "a register's name"))
	offset, ok := call.kernel.Arch.Registers[name]
	if !ok {
		var names []string
		for known := range call.kernel.Arch.Registers {
			names = append(names, known)
		}
		fail(call.arg(0).at, diag.DidYouMean(name, names), "%s has no register '%s'", call.kernel.Arch.Name, name)
	}
	loc := target.Location{Kind: target.InContext, Offset: offset}
	switch call.site.consulted = true; {
	case call.site.Hook.IsSyscall():
		loc.Kind = target.InSyscallRegs
	case !call.site.HasRegisters():
		call.site.failAtSite(call.at, "use a kprobe: or kretprobe: site", "has no registers")
	case call.site.Session && !call.kernel.Arch.SavedByFtrace(offset, call.site.atReturn):
		call.site.failAtSite(call.at, "a probe on the entry of one function, by kprobe:, has every register", "does not have the register '%s' on this kernel", name)
	}
	return call.memory.readArg(target.Arg{Loc: loc}, OpSiteWord, call.at)
}

func (call *builtinCall) siteName() value {
	call.site.consulted = true
	return known{capture.String(call.site.Name), OpSiteName}
}

func (call *builtinCall) funcName() value {
	call.site.consulted = true
	return known{capture.String(call.site.Func), OpFuncName}
}
