package bpftrace

import (
	"strings"

	"gtr/dsl/bpftrace/ast"
)

// This file has the builtins that tell of the task, the site and the time.

func (t *translator) taskID(c *ast.Call) value {
	switch {
	case len(c.Args) == 0 || t.keyword(c.Args[0], "curr_ns") != "":
		return call(uint32Type, c.Name)
	case t.keyword(c.Args[0], "init") == "":
		fail(c.At, "%s takes curr_ns or init", c.Name)
	}
	return prefix(uint32Type, "task().%s", choose(c.Name == "pid", "tgid", "pid"))
}

func (t *translator) comm(c *ast.Call) value {
	const size = 16
	if len(c.Args) > 0 {
		refuse(c.At, "comm of another process")
	}
	return call(textType(size), "comm")
}

func (t *translator) currentTask(c *ast.Call) value {
	typ, err := t.variant.site.Type("struct task_struct")
	check(c.At, err)
	v := call(pointerTo(fromBTF(typ)), "task")
	// The script's C, or a traced program, may have a struct of that name too.
	if v.isTyped, v.at = true, c.At; strings.Contains(t.c, "task_struct") || t.variant.is("uprobe", "uretprobe", "usdt") {
		return t.plain(v)
	}
	return v
}

// ofTask returns a builtin that reads a field of a relative of a task.
func ofTask(relative, name string) builtin {
	return builtin{0, 1, func(t *translator, c *ast.Call) value {
		task := t.currentTask(c)
		if len(c.Args) == 1 {
			task = t.expression(c.Args[0])
		}
		return t.member(t.member(task, relative, c.At), name, c.At)
	}}
}

func (t *translator) commandID(*ast.Call) value {
	if !t.HasCommand && !t.OpenParams {
		return prefix(uint64Type, "0").natural()
	}
	return t.hoist("cpid", prefix(uint64Type, "target() or 0").natural())
}

func (t *translator) nanoseconds(c *ast.Call) value {
	if len(c.Args) == 1 && t.keyword(c.Args[0], "monotonic", "boot") == "" {
		refuse(c.At, "a clock other than monotonic and boot")
	}
	t.effects++
	return call(uint64Type, "now").natural()
}

func (t *translator) elapsed(*ast.Call) value {
	t.effects++
	return call(uint64Type, t.hoist("elapsed", call(voidType, "bt.stopwatch")).code).natural()
}

func (t *translator) random(*ast.Call) value {
	t.effects++
	return call(uint64Type, "random").natural()
}

func (t *translator) register(c *ast.Call) value {
	t.needKind(c, "kprobe", "kretprobe", "uprobe", "uretprobe", "usdt", "profile", "interval", "software", "hardware", "watchpoint")
	name := t.constantString(c.Args[0], "a register's name")
	if t.machine.Arch() == "amd64" && name == "pc" {
		name = "ip"
	}
	return t.located(c.At, call(uint64Type, "bt.reg", textLiteral(name)))
}

func (t *translator) function(c *ast.Call) value {
	t.needKind(c, "kprobe", "kretprobe", "fentry", "fexit", "uprobe", "uretprobe")
	return call(&valueType{kind: symbol, size: 8, isName: true}, "func")
}

func (t *translator) probeType(*ast.Call) value {
	return textLiteral(choose(t.variant.is("begin", "end", "self"), "special", t.variant.Kind))
}

func (t *translator) userMode(c *ast.Call) value {
	typ := intType(1, false)
	switch v := t.variant; {
	case !v.is("profile", "interval", "software", "hardware", "watchpoint"):
		return runTime(number(choose(v.is("begin", "end", "self", "uprobe", "uretprobe", "usdt"), 1, 0))).as(typ)
	case t.machine.Arch() != "amd64":
		refuse(c.At, "usermode on this architecture")
	}
	// Only the kernel's addresses have the top bit set.
	return infix(typ, prefix(typ, `~reg("ip")`), ">>", number(63))
}

func (t *translator) stack(c *ast.Call) value {
	const deepest, gtrsDeepest = 1024, 127
	mode, rest := t.config.get("stack_mode"), c.Args
	if len(rest) > 0 && t.keyword(rest[0], stackModes...) != "" {
		mode, rest = t.keyword(rest[0], stackModes...), rest[1:]
	}
	if mode == "build_id" {
		refuse(c.At, "stacks of build ids")
	} else if len(rest) > 1 {
		fail(c.At, "%s takes a mode and then a depth", c.Name)
	}
	var depth []value
	if len(rest) == 1 {
		depth = []value{number(min(t.constantInt(rest[0], "a stack's depth", 1, deepest), gtrsDeepest))}
	}
	name := choose(c.Name == "kstack", "kstack", "ustack")
	return t.located(c.At, call(&valueType{kind: stack, size: 8, name: name, variant: mode}, name, depth...))
}
