package target

import (
	"fmt"
	"strings"

	"gtr/compiler/types"

	"github.com/cilium/ebpf/btf"
)

// Define returns the C definition of a type, with the offset of each member, in
// lines that each end in a newline.
func Define(typ btf.Type) string {
	var d definition
	if alias, is := typ.(*btf.Typedef); is {
		d.declare(0, "typedef ", alias.Type, alias.Name, 0, "")
	} else {
		size, _ := btf.Sizeof(typ)
		d.body(0, "", typ, "", 0, fmt.Sprintf("%d bytes", size))
	}
	return d.String()
}

type definition struct{ strings.Builder }

// commentColumn is where offsets line up.
const commentColumn = 55

func (d *definition) line(depth int, text, comment string) {
	text = strings.Repeat("    ", depth) + text
	if comment != "" {
		text = fmt.Sprintf("%-*s // %s", commentColumn, text, comment)
	}
	d.WriteString(text + "\n")
}

// declare writes one declaration. An anonymous struct, union or enum is written out in full, since
// it cannot be looked up by name.
func (d *definition) declare(depth int, prefix string, typ btf.Type, name string, offset btf.Bits, comment string) {
	if tag, _ := tagOf(btf.QualifiedType(typ)); tag != "" && btf.QualifiedType(typ).TypeName() == "" {
		d.body(depth, prefix, btf.QualifiedType(typ), name, offset, comment)
		return
	}
	d.line(depth, prefix+types.Declare(typ, name)+";", comment)
}

func (d *definition) body(depth int, prefix string, typ btf.Type, name string, offset btf.Bits, comment string) {
	tag, _ := tagOf(typ)
	if tag == "" {
		d.line(depth, types.Declare(typ, name)+";", comment)
		return
	}
	d.line(depth, prefix+spell(tag, typ.TypeName())+" {", comment)
	if enum, is := typ.(*btf.Enum); is {
		for _, constant := range enum.Values {
			d.line(depth+1, fmt.Sprintf("%s = %d,", constant.Name, int64(constant.Value)), "")
		}
	}
	for _, m := range parts(typ) {
		at := offset + m.Offset
		if m.BitfieldSize == 0 {
			d.declare(depth+1, "", m.Type, m.Name, at, fmt.Sprint(at.Bytes()))
		} else {
			d.declare(depth+1, "", m.Type, fmt.Sprintf("%s:%d", m.Name, m.BitfieldSize), at, fmt.Sprintf("%d, bit %d", at/8, at%8))
		}
	}
	d.line(depth, strings.TrimSpace("} "+name)+";", "")
}
