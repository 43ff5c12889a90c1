package bpftrace

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// descriptor returns the Lua value that tells the host how to show a type. For a probe, which cannot make
// one, it is a name.
func (t *translator) descriptor(typ *valueType, forProbe bool) string {
	t.step(t.statementAt)
	var parts []string
	for _, f := range typ.fields {
		parts = append(parts, choose(typ.kind == record, "{ "+quote(f.name)+", %s }", "%s"))
		parts[len(parts)-1] = fmt.Sprintf(parts[len(parts)-1], t.descriptor(f.valueType, false))
	}
	var name, made string
	switch typ.kind {
	case integer:
		if enum := t.enumOf(typ); enum != nil {
			return t.enumDescriptor(enum)
		}
		return choose(typ.signed || typ.size < 8, "bt.int", "bt.uint")
	case text:
		return choose(typ.hasControls && !typ.traced, "bt.styled", "bt.string")
	case pointer:
		return "bt.pointer"
	case symbol:
		return choose(typ.isName, "bt.string", "bt.symbol")
	case stack:
		return "bt.stack" + choose(typ.variant == "bpftrace", "", "_"+typ.variant)
	case tuple, record:
		name = choose(typ.kind == tuple, "tuple", "record")
		made = "bt." + name + table(parts)
	case array, cStruct:
		name, made = choose(typ.kind == array, "array", "struct"), t.packedDescriptor(typ)
	default:
		return "bt." + typ.String()
	}
	if forProbe {
		return t.hoist(name+"_type", prefix(typ, "%s", made)).code
	}
	return made
}

// packedDescriptor is descriptor for data that is held as its bytes.
func (t *translator) packedDescriptor(typ *valueType) string {
	t.step(t.statementAt)
	switch typ.kind {
	case array:
		return fmt.Sprintf("bt.array(%d, %s)", typ.count, t.packedDescriptor(typ.element))
	case text:
		return fmt.Sprintf("bt.chars(%d)", typ.size)
	case integer, pointer, boolean:
		return fmt.Sprintf("bt.packed(%s, %s)", quote(packFormat(typ)), t.descriptor(typ, false))
	case cStruct:
		lines := []string{fmt.Sprintf("size = %d,", typ.size)}
		for _, m := range members(typ.c) {
			part := t.packedDescriptor(fromBTF(m.Type))
			if m.BitfieldSize > 0 {
				part = fmt.Sprintf("bt.bitfield(%d, %d)", m.Offset%8, m.BitfieldSize)
			}
			lines = append(lines, fmt.Sprintf("{ %s, %d, %s },", quote(m.Name), m.Offset.Bytes(), part))
		}
		return "bt.struct{" + indented(strings.Join(lines, "\n")) + "}"
	}
	return fmt.Sprintf("bt.opaque(%d)", typ.size)
}

// enumOf returns the enum whose names an integer prints as, or nil.
func (t *translator) enumOf(typ *valueType) *btf.Enum {
	found := typ.enum
	for i, name := range typ.enumerators {
		enum, err := t.machine.EnumOf(name)
		if check(t.statementAt, err); i > 0 && enum != found {
			return nil
		}
		found = enum
	}
	return found
}

func (t *translator) enumDescriptor(enum *btf.Enum) string {
	var lines []string
	for _, v := range enum.Values {
		lines = append(lines, fmt.Sprintf("[%s] = %s,", number(int64(v.Value)).code, quote(v.Name)))
	}
	return t.hoist(cmp.Or(enum.Name, "enum")+"_type", prefix(voidType, "bt.enum{%s}", indented(strings.Join(lines, "\n")))).code
}
