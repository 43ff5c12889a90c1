package sema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/capture"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

func (c *checker) siteArgs() []target.Arg {
	c.readsSite = true
	site := c.site
	if site.Entry != nil {
		site = site.Entry
	}
	if site.Args == nil {
		return nil
	}
	return site.Args()
}

func (c *checker) numberedArgs() []target.Arg {
	return slices.DeleteFunc(slices.Clone(c.siteArgs()), func(arg target.Arg) bool { return arg.Unnumbered })
}

// argument is args.name or args[position].
func (c *checker) argument(key term, at diag.Span) value {
	if position, ok := constantOf[capture.Int](key.value); ok {
		return c.argumentAt(int64(position), at)
	}
	name, ok := constantOf[capture.String](key.value)
	if !ok {
		c.fail(key.at, "a loop with constant bounds gives constants", "an argument must be named or numbered by a constant")
	}
	var names []string
	for _, arg := range c.siteArgs() {
		if arg.Name == string(name) {
			return c.readArg(arg, OpArgument, at)
		}
		if arg.Name != "" && !arg.Unnumbered {
			names = append(names, arg.Name)
		}
	}
	if name == "raw" && c.site.Hook.Context() == target.RecordContext {
		return c.rawRecord(at)
	}
	hint := diag.Offer(string(name), names, "it has")
	switch {
	case name == "ret" || name == "retval":
		hint = "the result is the second parameter of a function at a return: function(args, ret)"
	case len(names) == 0 && len(c.siteArgs()) > 0:
		hint = "its arguments have no names here: use args[1], args[2] and so on"
		if why := c.siteArgs()[0].WhyUntyped; why != "" {
			hint += "; " + why
		}
	case hint == "" && len(names) > 0:
		hint = fmt.Sprintf("gtr list -v %s shows its arguments", c.site.Name)
	}
	c.failAtSite(key.at, hint, "has no argument '%s'", name)
	return nil
}

// failAtSite fails with a message that starts with the site's name.
func (c *checker) failAtSite(at diag.Span, hint, format string, args ...any) {
	c.namedSite = true
	c.fail(at, hint, "%s %s", c.site.Name, fmt.Sprintf(format, args...))
}

func (c *checker) argumentAt(position int64, at diag.Span) value {
	args := c.numberedArgs()
	if position >= 1 && position <= int64(len(args)) {
		return c.readArg(args[position-1], OpArgument, at)
	}
	// Every system call has all six registers, which lets one probe show any.
	if registers := c.kernel.Arch.SyscallArgs; c.site.Hook.IsSyscall() && position >= 1 && position <= int64(len(registers)) {
		return c.readArg(target.Arg{Loc: c.kernel.Arch.SyscallArgument(int(position-1), int(position-1), target.ZeroExtended)}, OpArgument, at)
	}
	hint := ""
	if position == 0 {
		hint = "arguments count from 1"
	}
	c.failAtSite(at, hint, "has no argument %d: it has %d", position, len(args))
	return nil
}

func (c *checker) returnValue(at diag.Span) value {
	c.readsSite = true
	site := c.site
	if c.probe.Span {
		site = site.Return
	}
	if !c.atReturn {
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
	return c.readArg(arg, OpSiteWord, at)
}

// skipResult ends the path in a fault if t is the result of one site among several. That
// one function returns what cannot be used must not cost the script all the others.
func (c *checker) skipResult(t term) {
	if c.atReturn && t.value == c.result && len(c.probe.Sites) > 1 {
		c.faultIf(term{knownBool(true), t.at}, true, fmt.Sprintf("the result of %s cannot be read as an integer", c.site.Func))
	}
}

func (c *checker) readArg(arg target.Arg, op Op, at diag.Span) value {
	place := cPlace{op: op, loc: arg.Loc, user: arg.User}
	_, isScalar := types.ScalarOf(arg.Type)
	switch {
	case arg.Loc.Kind == target.Unavailable:
		c.unavailable(arg.Loc.Reason, at)
	case arg.Loc.Kind == target.IsUserAddress:
		return c.test(OpLessEqual, at, intNode(0), c.contextWord(arg.Loc.Offset, at))
	case arg.Loc.Kind == target.PerfRaw:
		return c.perfRaw(at)
	case arg.Type == nil:
		word := c.unit(place, 0, types.WordSize, at)
		word.untyped = true
		return word
	case arg.Loc.Kind == target.DataLoc || arg.Loc.Kind == target.RelLoc:
		return c.dynamicField(arg, at)
	case c.site.Hook.Context() == target.RecordContext && !isScalar:
		place = cPlace{address: c.word(OpContext, at), offset: arg.Loc.Offset}
	}
	return c.load(place, arg.Type, at)
}

func (c *checker) register(call *builtinCall) value {
	name := strings.ToLower(c.constantString(call.arg(0), "a register's name"))
	offset, ok := c.kernel.Arch.Registers[name]
	if !ok {
		var names []string
		for known := range c.kernel.Arch.Registers {
			names = append(names, known)
		}
		c.fail(call.arg(0).at, diag.DidYouMean(name, names), "%s has no register '%s'", c.kernel.Arch.Name, name)
	}
	loc := target.Location{Kind: target.InContext, Offset: offset}
	switch c.readsSite = true; {
	case c.site.Hook.IsSyscall():
		loc.Kind = target.InSyscallRegs
	case !c.site.HasRegisters():
		c.failAtSite(call.at, "use a kprobe: or kretprobe: site", "has no registers")
	case c.site.Session && !c.kernel.Arch.SavedByFtrace(offset, c.atReturn):
		c.failAtSite(call.at, "a probe on the entry of one function, by kprobe:, has every register", "does not have the register '%s' on this kernel", name)
	}
	return c.readArg(target.Arg{Loc: loc}, OpSiteWord, call.at)
}
