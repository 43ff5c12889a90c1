package bpftrace

import (
	"maps"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"gtr/dsl/bpftrace/ast"
)

// A builtin takes from least to most arguments. One that has no value adds its statements, and returns void.
type builtin struct {
	least, most int
	translate   func(*translator, *ast.Call) value
}

const anyNumber = math.MaxInt

type builtinTable map[string]builtin

func newBuiltinTable() builtinTable {
	type tr = *translator
	all := builtinTable{
		"true": fixed(boolLiteral(true)), "false": fixed(boolLiteral(false)),
		"config": {0, 0, func(t tr, _ *ast.Call) value { return t.config.asRecord() }},

		"args": {0, 0, tr.args}, "ctx": {0, 0, tr.args}, "retval": {0, 0, tr.returnValue}, "reg": {1, 1, tr.register},
		"func": {0, 0, tr.function}, "probe": {0, 0, func(t tr, _ *ast.Call) value { return t.probeName() }},
		"probetype": {0, 0, tr.probeType}, "usermode": {0, 0, tr.userMode},
		"kstack": {0, 2, tr.stack}, "ustack": {0, 2, tr.stack}, "dw_ustack": {0, 2, tr.stack},

		"pid": {0, 1, tr.taskID}, "tid": {0, 1, tr.taskID}, "comm": {0, 1, tr.comm}, "curtask": {0, 0, tr.currentTask},
		"ppid": ofTask("real_parent", "pid"), "pcomm": ofTask("real_parent", "comm"),
		"leader_tid": ofTask("group_leader", "pid"), "leader_comm": ofTask("group_leader", "comm"),
		"uid": natural("uid()"), "gid": natural("gid()"), "cgroup": natural("cgroup()"), "cpu": natural("cpu()"),
		"ncpus": natural("bt.ncpus"), "numaid": natural(`kvar("numa_node", "int")`), "jiffies": natural(`kvar("jiffies_64", "u64")`),
		"username": fixed(call(&valueType{kind: username, size: 8}, "uid")),
		"cpid":     {0, 0, tr.commandID}, "has_cpid": {0, 0, func(t tr, _ *ast.Call) value { return runTime(boolLiteral(t.HasCommand)) }},
		"nsecs": {0, 1, tr.nanoseconds}, "elapsed": {0, 0, tr.elapsed}, "rand": {0, 0, tr.random}, "getopt": {1, 3, tr.option},

		"kaddr": {1, 1, tr.kernelAddress}, "percpu_kaddr": {1, 2, tr.perCPUAddress}, "uaddr": {1, 1, tr.userAddress},
		"kptr": {1, 1, tr.identity}, "uptr": {1, 1, tr.identity}, "container_of": {3, 3, tr.containerOf},
		"ksym": {1, 1, tr.symbol}, "usym": {1, 1, tr.symbol}, "cgroupid": {1, 1, tr.cgroupID}, "cgroup_path": {1, 1, tr.cgroupPath},
		"bswap": {1, 1, tr.swapBytes}, "is_err": {1, 1, tr.isError},

		"str": {1, 2, tr.str}, "buf": {1, 2, tr.buf}, "path": {1, 2, tr.path}, "strlen": {1, 1, tr.stringLength},
		"strcap": {1, 1, tr.stringCapacity}, "strncmp": {3, 3, tr.compareStrings}, "strstr": {2, 2, tr.search},
		"strcontains": {2, 2, tr.search}, "str_concat": {2, 2, tr.concatenate}, "strftime": {2, 2, tr.timestamp},
		"strerror": {1, 1, tr.lookUp}, "signal_name": {1, 1, tr.lookUp}, "syscall_name": {1, 1, tr.lookUp},
		"ntop": {1, 2, tr.ntop}, "pton": {1, 1, tr.pton}, "macaddr": {1, 1, tr.macAddress},

		"has_key": {2, 2, tr.hasKey}, "find": {3, 3, tr.find}, "len": {1, 1, tr.length}, "delete": {1, 2, tr.deleteValue},
		"clear": {1, 1, tr.reset}, "zero": {1, 1, tr.reset},

		"print": {1, 3, tr.print}, "printf": {1, anyNumber, tr.printf}, "cat": {1, anyNumber, tr.printf}, "system": {1, anyNumber, tr.printf},
		"errorf": {1, anyNumber, tr.report}, "warnf": {1, anyNumber, tr.report}, "time": {0, 1, tr.time}, "join": {1, 2, tr.join},
		"exit": {0, 1, tr.exit}, "assert": {2, 2, tr.assert}, "fail": {1, anyNumber, tr.fail}, "static_assert": {2, 2, tr.staticAssert},
		"signal": {1, 1, tr.signal}, "override": {1, 1, tr.override},

		"is_str": isOf(text), "is_ptr": isOf(pointer), "is_array": isOf(array), "is_integer": isOf(integer),
		"is_unsigned_integer": {1, 1, func(t tr, c *ast.Call) value {
			typ := t.typeOfValue(c.Args[0])
			return boolLiteral(typ.kind == integer && !typ.signed)
		}},
		"is_literal": {1, 1, func(t tr, c *ast.Call) value { return boolLiteral(t.expression(c.Args[0]).isLiteral) }},
	}
	for name := range aggregations {
		all[name] = builtin{1, anyNumber, func(_ tr, c *ast.Call) value {
			fail(c.At, "%s can only be assigned to a map", c.Name)
			return value{}
		}}
	}
	all["count"] = builtin{0, 0, all["sum"].translate}
	for name := range strings.FieldsSeq(`debugf skboutput socket_cookie signal_thread write_user unwatch memcmp typeinfo kfunc_exist kfunc_allowed
		assert_str default_str_length is_scalar elf_is_exe elf_info sarg0 sarg1 sarg2 sarg3`) {
		all[name] = builtin{0, anyNumber, func(_ tr, c *ast.Call) value {
			refuse(c.At, "bpftrace's "+c.Name)
			return value{}
		}}
	}
	return all
}

var argumentName = regexp.MustCompile(`^arg\d\d?$`)

func (all builtinTable) find(name string) (b builtin, found bool) {
	if argumentName.MatchString(name) {
		return builtin{0, 0, (*translator).numberedArgument}, true
	}
	b, found = all[strings.TrimPrefix(name, "__builtin_")]
	return b, found
}

// has reports whether a name is one of the language's own values or functions.
func (all builtinTable) has(name string) bool {
	_, found := all.find(name)
	return found
}

func (all builtinTable) names() []string { return slices.Sorted(maps.Keys(all)) }

func fixed(v value) builtin { return builtin{0, 0, func(*translator, *ast.Call) value { return v }} }

func natural(code string) builtin { return fixed(prefix(uint64Type, "%s", code).natural()) }

func isOf(k kind) builtin {
	return builtin{1, 1, func(t *translator, c *ast.Call) value { return boolLiteral(t.typeOfValue(c.Args[0]).kind == k) }}
}

// keyword returns an argument that is one of a few bare words, or "".
func (t *translator) keyword(node ast.Node, words ...string) string {
	node, _ = t.unalias(node)
	if name, is := node.(*ast.Call); is && name.Bare && slices.Contains(words, name.Name) {
		return name.Name
	}
	return ""
}

func (t *translator) identity(c *ast.Call) value { return t.expression(c.Args[0]) }

func (t *translator) kernelAddress(c *ast.Call) value {
	return t.located(c.At, call(uint64Type, "kaddr", textLiteral(t.constantString(c.Args[0], "a symbol's name"))))
}

func (t *translator) perCPUAddress(c *ast.Call) value {
	args := []value{t.kernelAddress(c)}
	if len(c.Args) == 2 {
		args = append(args, t.integer(c.Args[1]))
	}
	return call(uint64Type, "bt.per_cpu_address", args...)
}

func (t *translator) userAddress(c *ast.Call) value {
	t.needKind(c, "uprobe", "uretprobe", "usdt")
	name := t.constantString(c.Args[0], "a symbol's name")
	size, err := t.variant.site.VariableSize(name)
	check(c.At, err)
	v := prefix(pointerTo(intType(choose(size == 1 || size == 2 || size == 4, size, 8), true)), `cast("long", uaddr(%s))`, quote(name))
	v.mayFault = true
	return v
}

func (t *translator) containerOf(c *ast.Call) value {
	node, _ := t.unalias(c.Args[2])
	name, isName := node.(*ast.Call)
	if !isName || !name.Bare {
		fail(node.Span(), "the name of a field is needed here")
	}
	typ := t.complete(t.baseType(&ast.Type{Of: c.Args[1]}), c.At)
	return infix(pointerTo(typ), t.word(t.expression(c.Args[0])), "-", number(int(t.findMember(typ, name.Name, c.At).Offset.Bytes())))
}

func (t *translator) symbol(c *ast.Call) value {
	return call(&valueType{kind: symbol, size: 8}, c.Name, t.word(t.expression(c.Args[0])))
}

func (t *translator) cgroupID(c *ast.Call) value {
	id, err := t.machine.CgroupID(t.constantString(c.Args[0], "a cgroup's path"))
	if err != nil {
		fail(c.At, "%v", err)
	}
	return t.hoist("cgroup_id", runTime(intLiteral(new(big.Int).SetUint64(id))).as(uint64Type))
}

func (t *translator) cgroupPath(c *ast.Call) value {
	return call(&valueType{kind: cgroupPath, size: 16}, "cgroup_path", t.integer(c.Args[0]))
}

func (t *translator) swapBytes(c *ast.Call) value {
	v := t.integer(c.Args[0])
	return call(intType(v.size, false), "bt.bswap", v, number(v.size))
}

func (t *translator) isError(c *ast.Call) value {
	return call(boolType, "bt.is_err", t.word(t.expression(c.Args[0])))
}

func (t *translator) deleteValue(c *ast.Call) value {
	m, key := t.deleted(c)
	t.effects++
	return prefix(boolType, "bt.delete(%s, %s)", m.lua, key.code)
}

func (t *translator) option(c *ast.Call) value {
	name, usual, help := t.constantString(c.Args[0], "an option's name"), boolLiteral(false), ""
	if len(c.Args) > 1 {
		usual = t.literal(t.plainOf(c.Args[1]), "an option's default")
	}
	if len(c.Args) > 2 {
		help = t.constantString(c.Args[2], "an option's description")
	}
	typ := map[kind]*valueType{boolean: boolType, text: textType(t.config.number("max_strlen"))}[usual.kind]
	if usual.kind == integer {
		typ = intType(8, usual.number.Sign() < 0)
	}
	return t.hoist(name, call(typ, "option", textLiteral(name), usual, textLiteral(help)))
}

func (t *translator) needUnsafe(c *ast.Call) {
	if !t.Unsafe {
		fail(c.At, "%s is allowed only with --unsafe", c.Name)
	}
}

func (t *translator) signal(c *ast.Call) value {
	t.needUnsafe(c)
	return t.do("signal", t.plainOf(c.Args[0]))
}

func (t *translator) override(c *ast.Call) value {
	t.needUnsafe(c)
	t.needKind(c, "kprobe")
	return t.do("override", t.integer(c.Args[0]))
}

// do adds a call as a statement.
func (t *translator) do(function string, args ...value) value {
	t.effects++
	t.line("%s", call(voidType, function, args...).code)
	return value{valueType: voidType}
}
