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
	if name == "raw" && c.site.Hook == target.Tracepoint {
		return c.rawRecord(at)
	}
	hint := offer(string(name), names, "it has")
	switch {
	case name == "ret" || name == "retval":
		hint = "the result is the second parameter of a function at a return: function(args, ret)"
	case len(names) == 0 && len(c.siteArgs()) > 0:
		hint = "its arguments have no names here: use args[1], args[2] and so on"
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
	if registers := c.kernel.Arch.SyscallArgs; c.site.Hook == target.Syscall && position >= 1 && position <= int64(len(registers)) {
		return c.readArg(target.Arg{Loc: target.Location{Kind: target.InSyscallRegs, Offset: registers[position-1]}}, OpArgument, at)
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

func (c *checker) readArg(arg target.Arg, op Op, at diag.Span) value {
	place := cPlace{op: op, loc: arg.Loc, user: arg.User}
	_, isScalar := types.ScalarOf(arg.Type)
	switch {
	case arg.Loc.Kind == target.Unavailable && c.catch != nil:
		c.faultIf(term{knownBool(true), at}, true, "")
	case arg.Loc.Kind == target.Unavailable:
		c.fail(at, fmt.Sprintf("try(%s) gives nil there", shortText(term{at: at})), "%s cannot be read here: %s", quote(at), arg.Loc.Reason)
	case arg.Type == nil:
		word := c.unit(place, 0, types.WordSize, at)
		word.untyped = true
		return word
	case arg.Loc.Kind == target.DataLoc || arg.Loc.Kind == target.RelLoc:
		return c.dynamicField(arg, at)
	case c.site.Hook == target.Tracepoint && !isScalar:
		place = cPlace{address: c.word(OpContext, at), offset: arg.Loc.Offset}
	}
	return c.load(place, arg.Type, at)
}

// dynamicField reads a __data_loc or __rel_loc field.
func (c *checker) dynamicField(arg target.Arg, at diag.Span) value {
	start, length := c.dynamicExtent(arg, at)
	place := cPlace{address: c.word(OpAdd, at, c.word(OpContext, at), start)}
	read := &Node{Type: types.Text(DefaultString).OrNil(), At: at, Args: []*Node{place.address}}
	array, _ := btf.UnderlyingType(arg.Type).(*btf.Array)
	switch {
	case array == nil || types.ByteClassOf(array.Type) == types.NotBytes:
		return c.load(place, arg.Type, at)
	case types.ByteClassOf(array.Type) == types.Chars:
		read.Op = OpReadString
	default:
		read.Op, read.Args = OpReadBuffer, append(read.Args, length)
	}
	c.env.facts[read] = read.Type.NotNil() // the record can always be read
	return c.add(read)
}

func (c *checker) dynamicExtent(arg target.Arg, at diag.Span) (start, length *Node) {
	const size = 4
	word := c.unit(cPlace{op: OpArgument, loc: target.Location{Offset: arg.Loc.Offset}}, 0, size, at)
	start = c.word(OpAnd, at, word, intNode(0xffff))
	if arg.Loc.Kind == target.RelLoc {
		start = c.word(OpAdd, at, start, intNode(arg.Loc.Offset+size))
	}
	return start, c.word(OpShiftRight, at, word, intNode(16))
}

// rawRecord is a tracepoint's record as bytes, up to the end of its last field.
func (c *checker) rawRecord(at diag.Span) value {
	fixed, room, end := int64(0), 0, intNode(0)
	for _, arg := range c.siteArgs() {
		size, _ := btf.Sizeof(arg.Type)
		if arg.Loc.Kind == target.DataLoc || arg.Loc.Kind == target.RelLoc {
			start, length := c.dynamicExtent(arg, at)
			size, room, end = 4, room+DefaultString, c.word(OpMax, at, end, c.word(OpAdd, at, start, length))
		}
		fixed = max(fixed, arg.Loc.Offset+int64(size))
	}
	t := types.Text(min(int(fixed)+room, types.MaxString))
	read := c.apply(OpReadBuffer, t.OrNil(), at, c.word(OpContext, at), c.word(OpMax, at, end, intNode(fixed)))
	c.env.facts[read] = t
	return read
}

// A shownArg is an argument as print(args) and emit(args) have it.
type shownArg struct {
	target.Arg
	key  types.Key
	node *Node
}

// allArgs reads each argument that is one value.
func (c *checker) allArgs(at diag.Span) (all []shownArg) {
	for i, arg := range c.numberedArgs() {
		if arg.Loc.Kind == target.Unavailable {
			continue
		}
		key := types.Key{Name: arg.Name}
		if arg.Name == "" {
			key.Index = i + 1
		}
		if n := c.wholeValue(c.readArg(arg, OpArgument, at), at); n != nil {
			all = append(all, shownArg{arg, key, n})
		}
	}
	return all
}

// wholeValue turns a struct that is passed by value, or a tracepoint's short
// array, into a record. It returns nil for what cannot be read.
func (c *checker) wholeValue(v value, at diag.Span) *Node {
	const longestArray = 16
	whole := &Node{Op: OpRecord, Type: types.Type{Kind: types.Record}}
	add := func(key types.Key, part value) {
		if n := c.wholeValue(part, at); n != nil {
			whole.addField(key, n)
		}
	}
	switch v := v.(type) {
	case inRegisters:
		for _, m := range types.Members(v.typ) {
			add(types.Key{Name: m.Name}, c.member(v.place, v.typ, term{knownString(m.Name), at}, at))
		}
		return whole
	case *Node:
		array, isArray := btf.UnderlyingType(v.Type.Target).(*btf.Array)
		if !isArray || v.Type.Nil || array.Nelems == 0 || array.Nelems > longestArray {
			return c.node(term{v, at})
		}
		for i := range int(array.Nelems) {
			add(types.Key{Index: i + 1}, c.dereference(term{v, at}, term{knownInt(int64(i)), at}, at))
		}
		return whole
	}
	return nil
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
	switch c.readsSite = true; c.site.Hook {
	case target.Syscall:
		loc.Kind = target.InSyscallRegs
	case target.Tracepoint, target.RawTracepoint, target.Trampoline:
		c.failAtSite(call.at, "use a kprobe: or kretprobe: site", "has no registers")
	}
	return c.readArg(target.Arg{Loc: loc}, OpSiteWord, call.at)
}
