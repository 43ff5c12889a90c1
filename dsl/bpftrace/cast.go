package bpftrace

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/dsl/bpftrace/ast"
	"gtr/dsl/diag"
)

var integerName = regexp.MustCompile(`^(u?)int(8|16|32|64)$`)

// typeOf returns the type that a script names.
func (t *translator) typeOf(n *ast.Type) *valueType {
	t.step(n.At)
	typ := t.baseType(n)
	for _, suffix := range n.Suffixes {
		switch {
		case suffix == ast.Pointer:
			typ = pointerTo(typ)
		case typ.size == 0 && (typ.kind == text || typ.kind == buffer):
			typ = &valueType{kind: typ.kind, size: suffix}
		default:
			typ = arrayOf(typ, suffix)
		}
	}
	return typ
}

func (t *translator) baseType(n *ast.Type) (typ *valueType) {
	of := n.Of
	if arg, isParam := t.scope.argument(n.Name); isParam {
		t.within(t.scope.expansion.caller, func() { typ = t.baseType(&ast.Type{Of: arg}) })
		return typ
	} else if of != nil {
		node, in := t.unalias(of)
		if named, isType := node.(*ast.Type); isType {
			t.within(in, func() { typ = t.typeOf(named) })
			return typ
		} else if m := t.wholeMap(of); m != nil && m.hasKeys {
			return m.key.get()
		}
		return t.typeOfValue(of)
	}
	if parts := integerName.FindStringSubmatch(n.Name); parts != nil {
		bits, _ := strconv.Atoi(parts[2])
		return intType(bits/8, parts[1] == "")
	} else if own := map[string]*valueType{"bool": boolType, "void": voidType, "string": {kind: text}, "buffer": {kind: buffer}, "inet": inetType}[n.Name]; own != nil {
		return own
	}
	c, err := t.variant.site.Type(n.Name)
	if _, isUnknown := err.(*diag.Error); isUnknown && luaName.MatchString(n.Name) { //nolint:errorlint // Others are the machine's.
		// In sizeof and typeof, the name may be a value's.
		name := &ast.Call{Name: n.Name, Bare: true}
		name.At = n.At
		if t.builtins.has(n.Name) || t.macros[n.Name] != nil {
			return t.typeOfValue(name)
		} else if v, found := t.cConstant(name); found {
			return v.valueType
		}
	}
	check(n.At, err)
	return fromBTF(c)
}

// typeOfValue returns an expression's type, and drops its code.
func (t *translator) typeOfValue(node ast.Node) (typ *valueType) {
	t.capture(func() { typ = t.expression(node).valueType })
	return typ
}

func (t *translator) measure(n *ast.Measure) value {
	typ, offset := t.complete(t.typeOf(n.Type), n.At), 0
	if n.Field == nil {
		return number(typ.size)
	}
	for _, name := range n.Field {
		m := t.findMember(typ, name, n.At)
		typ, offset = fromBTF(m.Type), offset+int(m.Offset.Bytes())
	}
	return number(offset)
}

// complete returns the definition of a struct that is only declared. It returns any other type as it is.
func (t *translator) complete(typ *valueType, at diag.Span) *valueType {
	if _, isDeclaration := typ.c.(*btf.Fwd); !isDeclaration {
		return typ
	}
	c, err := t.variant.site.Type(typ.name)
	check(at, err)
	return fromBTF(c)
}

func (t *translator) findMember(typ *valueType, name string, at diag.Span) btf.Member {
	if typ.kind == integer && strings.Trim(at.Text(), "-.0123456789") == "" {
		fail(at, "probes have no floating-point numbers")
	} else if typ.kind != cStruct {
		fail(at, "%s has no fields", typ)
	}
	all := members(typ.c)
	i := slices.IndexFunc(all, func(m btf.Member) bool { return m.Name == name })
	if i < 0 {
		var names []string
		for _, m := range all {
			names = append(names, m.Name)
		}
		panic(diag.Errorf(at, "%s has no field %s", typ, name).WithHint(diag.Offer(name, names, "it has")))
	}
	return all[i]
}

// cName returns the name by which gtr's cast knows a type, or "" if it has none.
func (t *translator) cName(typ *valueType) string {
	switch typ.kind {
	case integer:
		return fmt.Sprint(choose(typ.signed, "s", "u"), 8*typ.size)
	case boolean:
		return "bool"
	case cStruct:
		// The script's own struct may have taken the name of the kernel's.
		_, isDeclaration := typ.c.(*btf.Fwd)
		if found, err := t.variant.site.Type(typ.name); typ.name != "" && err == nil && (isDeclaration || btf.UnderlyingType(found) == typ.c) {
			return typ.name
		}
	}
	return ""
}

func (t *translator) cast(v value, to *valueType, at diag.Span) value {
	switch from := v.kind; {
	case to.kind == boolean:
		return runTime(t.truth(v))
	case to.kind == pointer && v.location != nil && v.location.base != nil:
		return t.address(v.location).as(to)
	case to.kind == pointer && v.isTyped && same(v.element, to.element) && v.element.c == to.element.c:
		return v
	case to.kind == pointer && from == integer:
		// bpftrace does not extend a short integer by its sign here.
		return runTime(convertInteger(t.word(v), intType(v.size, false))).as(to)
	case to.kind == pointer && from <= pointer:
		return runTime(t.word(v)).as(to)
	case to.kind == integer && from <= pointer:
		return runTime(convertInteger(t.word(v), to))
	case to.kind == integer && from == array && v.size == to.size:
		return unpacked(to, t.plain(v), number(0))
	case to.kind == array && to.element.kind <= integer && to.element.size > 0:
		return t.castToArray(v, to, at)
	case to.kind == from && (from == text || from == buffer) && (to.size == 0 || to.size >= v.size):
		return runTime(t.plain(v)).as(promote(v.valueType, to))
	case to.kind == from && promote(to, v.valueType) != nil && to.size == v.size:
		return v
	}
	fail(at, "%s cannot be cast to %s", v.valueType, to)
	return v
}

// runTime returns a value that no longer counts as a literal, as the result of a cast does not.
func runTime(v value) value {
	if v.isLiteral && v.kind == integer {
		v.isNatural = v.isNonNegative()
	}
	v.isLiteral, v.number, v.text = false, nil, ""
	return v
}

func (t *translator) castToArray(v value, to *valueType, at diag.Span) value {
	if to.count == 0 && v.size%to.element.size == 0 {
		to = arrayOf(to.element, v.size/to.element.size)
	}
	switch {
	case v.kind <= integer && v.size <= to.size && to.size <= 8:
		return call(to, "bt.bytes", t.word(v), number(to.size))
	case v.kind == text && v.size == to.size:
		return t.bytes(v, to)
	case v.kind == array && v.size == to.size:
		return t.plain(v).as(to)
	}
	fail(at, "%s cannot be cast to %s, which has another size", v.valueType, to)
	return v
}

// convertInteger cuts a plain integer to the width of a type, and extends it by that type's sign.
func convertInteger(v value, to *valueType) value {
	bits := 8 * to.size
	if v.isLiteral {
		cut := v.bits() << (64 - bits) >> (64 - bits)
		if !to.signed {
			cut &= mask(bits).bits()
		}
		if cut != v.bits() {
			v = number(cut)
		}
		return v.as(to)
	}
	switch fits := v.kind == integer && (v.signed == to.signed || v.flexible || !v.signed && v.size < to.size) && v.size <= to.size; {
	case to.size == 8 || fits:
		v.isNatural = v.isNonNegative()
		return v.as(to)
	case v.lowBits != "":
		v = prefix(v.valueType, "%s", v.lowBits)
	}
	if !to.signed {
		return infix(to, v, "&", mask(bits))
	}
	return prefix(to, `cast("%s", %s)`, choose(bits == 32, "int", fmt.Sprint("s", bits)), v.code)
}
