package bpftrace

import (
	"net/netip"

	"gtr/dsl/bpftrace/ast"
)

var inetType = &valueType{kind: inet, size: 24}

// text translates an argument in which a positional parameter stands for its text, also if that is a number.
func (t *translator) text(node ast.Node) (v value) {
	node, in := t.unalias(node)
	t.within(in, func() {
		sum, isSum := node.(*ast.Binary)
		if n, is := node.(*ast.Parameter); is && n.N > 0 {
			v = t.parameterText(n)
		} else if !isSum || sum.Op != "+" {
			v = t.expression(node)
		} else {
			v = t.operate(sum.At, t.text(sum.X), "+", t.expression(sum.Y))
		}
	})
	v.at = node.Span()
	return v
}

// str follows bpftrace in that a length counts the NUL, except for a literal.
func (t *translator) str(c *ast.Call) value {
	source, size := t.text(c.Args[0]), t.config.number("max_strlen")
	if source.isLiteral && source.kind == integer {
		source = textLiteral(source.number.String())
	}
	var length []value
	if len(c.Args) == 2 {
		given := t.integer(c.Args[1])
		switch {
		case given.isLiteral && !given.isNonNegative():
			fail(given.at, "a length cannot be negative")
		case given.isLiteral && source.isLiteral:
			return textLiteral(source.text[:min(int64(len(source.text)), given.bits())])
		case given.isLiteral:
			size = int(min(given.bits()+1, int64(size)))
			length = []value{number(given.bits() - 1)}
		default:
			length = []value{call(int64Type, "bt.room", given)}
		}
	}
	switch l := source.location; {
	case source.kind == text && length == nil:
		return source
	case l != nil && l.base != nil:
		source = t.address(l)
	case source.kind == text:
		return call(textType(size), "str", t.plain(source), number(min(size, maxBytes)), length[0])
	case source.kind == array || source.kind == buffer:
		return t.readString(call(textType(source.size), "bt.text", t.plain(source)), size, c.At, length...)
	}
	return t.readString(t.word(source), size, c.At, length...)
}

func (t *translator) buf(c *ast.Call) value {
	// bpftrace keeps the length in the first four bytes of the room that a string has.
	source, most := t.expression(c.Args[0]), min(max(t.config.number("max_strlen")-4, 1), maxBytes)
	length := number(source.size)
	if len(c.Args) == 2 {
		length = t.integer(c.Args[1])
	} else if source.kind != array && source.kind != text {
		fail(c.At, "buf needs a length for %s", source.valueType)
	}
	if length.isLiteral && !length.isNonNegative() {
		fail(length.at, "a length cannot be negative")
	} else if length.isLiteral {
		most = int(min(length.bits(), int64(most)))
	}
	typ := &valueType{kind: buffer, size: most}
	if l := source.location; l != nil && l.base != nil {
		source = t.address(l)
	} else if source.kind == text || source.kind == array || source.kind == buffer {
		whole := t.bytes(source, &valueType{kind: buffer, size: choose(length.isLiteral, most, min(source.size, most))})
		return choose(length.isLiteral, whole, prefix(typ, "%s:sub(1, bt.limit(%s, %d))", whole.in(prefixLevel), length.code, most))
	}
	if length.isLiteral {
		return t.located(c.At, call(typ, "bt.copy", t.word(source), number(most)))
	}
	return t.located(c.At, call(typ, "bt.buf", t.word(source), length, number(most)))
}

func (t *translator) path(c *ast.Call) value {
	source, size := t.expression(c.Args[0]), t.config.number("max_strlen")
	if len(c.Args) == 2 {
		size = t.constantInt(c.Args[1], "the size of a path", 2, 1<<30)
	}
	if source.kind == pointer {
		source = t.dereference(source, c.At)
	}
	if source.name != "struct path" || source.location == nil || source.location.chain == "" {
		fail(c.At, "path takes a struct path in the kernel's memory")
	}
	read := prefix(textType(size), "path(%s, %d)", source.location.chain, min(size-1, maxBytes))
	read.mayFault, read.at = true, c.At
	return infix(read.valueType, t.guarded(read), "or", textLiteral(""))
}

// stringLike returns a string, or reads one from an array or a pointer.
func (t *translator) stringLike(node ast.Node) value {
	switch v := t.expression(node); {
	case v.kind == pointer && v.element.size == 1:
		return t.readString(t.plain(v), t.config.number("max_strlen"), v.at)
	case v.kind == array && v.element.size == 1:
		return call(textType(v.size), "bt.text", t.plain(v))
	case v.kind != text:
		fail(v.at, "a string is needed here, not %s", v.valueType)
	default:
		return t.plain(v)
	}
	return value{}
}

func (t *translator) stringLength(c *ast.Call) value {
	return value{valueType: uint64Type, code: "#" + t.stringLike(c.Args[0]).in(unaryLevel), level: unaryLevel, isNatural: true}
}

func (t *translator) stringCapacity(c *ast.Call) value {
	if typ := t.typeOfValue(c.Args[0]); typ.kind != pointer {
		return number(typ.size)
	}
	return t.stringLength(c)
}

func (t *translator) compareStrings(c *ast.Call) value {
	return call(uint64Type, "bt.strncmp", t.stringLike(c.Args[0]), t.stringLike(c.Args[1]), t.integer(c.Args[2])).natural()
}

func (t *translator) search(c *ast.Call) value {
	return call(choose(c.Name == "strstr", intType(4, true), boolType), "bt."+c.Name, t.stringLike(c.Args[0]), t.stringLike(c.Args[1]))
}

func (t *translator) concatenate(c *ast.Call) value {
	const size = 1024
	x, y := t.stringLike(c.Args[0]), t.stringLike(c.Args[1])
	both := infix(promote(promote(x.valueType, y.valueType), &valueType{kind: text, size: size}), x, "..", y)
	return choose(x.size+y.size <= size, both, prefix(both.valueType, "%s:sub(1, %d)", both.in(prefixLevel), size-1))
}

func (t *translator) timestamp(c *ast.Call) value {
	format, time := textLiteral(t.constantString(c.Args[0], "the format")), t.integer(c.Args[1])
	if time.isLiteral && time.number.Sign() < 0 {
		fail(time.at, "a time cannot be negative")
	}
	return call(&valueType{kind: timestamp, size: 16}, "bt.strftime", format, time)
}

// lookUp implements the builtins that give the text for a number.
func (t *translator) lookUp(c *ast.Call) value {
	const size = 64
	function := t.hoist(c.Name, call(voidType, "bt.names", textLiteral(c.Name)))
	return call(textType(size), function.code, convertInteger(t.integer(c.Args[0]), intType(4, true)))
}

func (t *translator) ntop(c *ast.Call) value {
	const v4, v6 = 4, 16
	source := t.expression(c.Args[len(c.Args)-1])
	switch {
	case source.kind == integer:
		source = t.plain(source)
	case (source.kind == array || source.kind == text) && (source.size == v4 || source.size == v6):
		if source.kind == text {
			source = t.bytes(source, arrayOf(intType(1, false), source.size))
		}
		source = t.plain(source)
	default:
		fail(source.at, "an address is an integer, or an array of 4 or 16 bytes, and not %s", source.valueType)
	}
	if len(c.Args) == 1 {
		return call(inetType, "ip", source)
	}
	const inet4, inet6 = 2, 10
	family, isSix := t.integer(c.Args[0]), source.kind != integer && source.size == v6
	if family.isLiteral && family.bits() == choose[int64](isSix, inet6, inet4) {
		return call(inetType, "ip", source)
	}
	return call(unset(inetType).valueType, "bt.ntop", family, source)
}

func (t *translator) pton(c *ast.Call) value {
	written := t.constantString(c.Args[0], "the address")
	address, err := netip.ParseAddr(written)
	if err != nil {
		fail(c.At, "%q is no IP address", written)
	}
	return bytesLiteral(arrayOf(intType(1, false), address.BitLen()/8), string(address.AsSlice()))
}

func (t *translator) macAddress(c *ast.Call) value {
	source, typ := t.expression(c.Args[0]), &valueType{kind: macAddress, size: 6}
	if source.kind == array || source.kind == text {
		return t.bytes(source, typ)
	}
	return t.located(c.At, call(typ, "bt.copy", t.word(source), number(typ.size)))
}
