package bpftrace

import (
	"slices"
	"strconv"
	"strings"

	"gtr/dsl/bpftrace/ast"
	"gtr/dsl/diag"
)

// needKind fails unless the probe is of one of some kinds.
func (t *translator) needKind(c *ast.Call, kinds ...string) {
	if !t.variant.is(kinds...) {
		fail(c.At, "%s is for %s probes, and this is %s", c.Name, diag.List(kinds, "and"), t.variant.at.Text())
	}
}

func (t *translator) args(c *ast.Call) value {
	if c.Name == "args" {
		t.needKind(c, "tracepoint", "rawtracepoint", "fentry", "fexit", "uprobe")
	} else if !t.variant.is("iter") {
		refuse(c.At, "ctx outside an iterator")
	}
	return value{valueType: &valueType{kind: arguments}}
}

func (t *translator) siteArgs() []Arg {
	t.variant.usesArgs, t.variant.dependsOnSite = true, true
	return t.variant.site.Args()
}

func (t *translator) argumentNamed(name string, at diag.Span) value {
	site := t.variant.site
	isEntry, isReturn := strings.HasPrefix(site.Name(), "syscall:"), strings.HasPrefix(site.Name(), "sysret:")
	switch {
	case isReturn && name == "ret":
		t.variant.usesRet = true
		return prefix(int64Type, "ret")
	case (isEntry || isReturn) && name == "__syscall_nr":
		t.variant.dependsOnSite = true
		return runTime(number(site.SyscallNumber())).as(intType(4, true))
	case isReturn:
		fail(at, "the return of a system call has only args.ret")
	}
	var names []string
	for _, arg := range t.siteArgs() {
		if arg.Name != "" && !arg.IsCommon {
			names = append(names, arg.Name)
		}
		switch {
		case arg.Name != name || arg.Type == nil:
		case arg.IsCommon:
			refuse(at, "a tracepoint's "+name)
		case isEntry && fromBTF(arg.Type).kind == integer:
			return wholeRegister(prefix(fromBTF(arg.Type), "args%s", dot(name)))
		default:
			typ := fromBTF(arg.Type)
			// A string of varying length is never missing, and has no size of its own.
			if typ.size == 0 && isByteArray(arg.Type) {
				return prefix(choose(typ.kind == text, textType(t.config.number("max_strlen")), &valueType{kind: buffer, size: maxBytes}), "args%s", dot(name))
			}
			return t.load(&location{chain: "args" + dot(name)}, typ, at)
		}
	}
	hint := choose(names == nil, "the names of its arguments are not known", diag.Offer(name, names, "it has"))
	panic(diag.Errorf(at, "%s has no argument %s", t.variant.Name(site.Name()), name).WithHint(hint))
}

// wholeRegister returns an integer as bpftrace sees it in a word of 64 bits, which is without its sign.
func wholeRegister(v value) value {
	whole := convertInteger(v, intType(v.size, false))
	if whole.isNatural = v.size < 8; v.size == 4 && v.signed {
		whole.lowBits = v.code
	}
	return whole.as(uint64Type)
}

// allArguments returns args as a record.
func (t *translator) allArguments(at diag.Span) value {
	var fields []field
	var items []value
	for _, arg := range t.siteArgs() {
		if arg.Name != "" && !arg.IsCommon {
			v := t.argumentNamed(arg.Name, at)
			v.at = at
			v = t.plain(v)
			fields, items = append(fields, field{arg.Name, v.valueType}), append(items, v)
		}
	}
	if items == nil || strings.HasPrefix(t.variant.site.Name(), "sys") || t.variant.is("tracepoint") {
		refuse(at, "args as a whole at "+t.variant.at.Text())
	}
	return constructor(recordOf(record, fields), items)
}

// numberedArgument implements arg0, arg1 and so on.
func (t *translator) numberedArgument(c *ast.Call) value {
	t.needKind(c, "kprobe", "uprobe", "usdt", "rawtracepoint")
	n, _ := strconv.Atoi(strings.TrimPrefix(c.Name, "arg"))
	if t.variant.is("kprobe", "uprobe") {
		if inRegisters := choose(t.machine.Arch() == "amd64", 6, 8); n >= inRegisters {
			fail(c.At, "only %d arguments are passed in registers", inRegisters)
		}
		return call(uint64Type, "bt.arg", number(n))
	}
	args := slices.DeleteFunc(slices.Clone(t.siteArgs()), func(arg Arg) bool { return arg.IsCommon })
	if n >= len(args) {
		fail(c.At, "%s has %d arguments", t.variant.Name(t.variant.site.Name()), len(args))
	}
	word := prefix(int64Type, `cast("long", args[%d])`, n+1)
	if t.variant.is("usdt") {
		return word
	} else if args[n].Type != nil && fromBTF(args[n].Type).kind == integer {
		return wholeRegister(prefix(fromBTF(args[n].Type), "args[%d]", n+1))
	}
	return word.as(uint64Type)
}

func (t *translator) returnValue(c *ast.Call) value {
	t.needKind(c, "kretprobe", "uretprobe", "fexit")
	v := t.variant
	if v.is("kretprobe") {
		return call(uint64Type, "bt.retval")
	} else if v.usesRet = true; v.is("uretprobe") {
		return call(uint64Type, "bt.retval", prefix(voidType, "ret"))
	}
	if v.dependsOnSite = true; v.site.Result() == nil || fromBTF(v.site.Result()).kind == void {
		fail(c.At, "%s returns nothing", v.Name(v.site.Name()))
	}
	return t.load(&location{chain: "ret"}, fromBTF(v.site.Result()), c.At)
}
