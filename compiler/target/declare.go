package target

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// Declare returns the C declaration of name with a type, such as
// "struct file *file" or "char comm[16]". With no name it is the type's name.
func Declare(typ btf.Type, name string) string {
	switch typ := typ.(type) {
	case nil:
		return strings.TrimSpace("? " + name)
	case *btf.Void:
		return strings.TrimSpace("void " + name)
	case *btf.Pointer:
		switch typ.Target.(type) {
		case *btf.Array, *btf.FuncProto:
			return Declare(typ.Target, "(*"+name+")")
		}
		return Declare(typ.Target, "*"+name)
	case *btf.Array:
		if typ.Nelems == 0 {
			return Declare(typ.Type, name+"[]")
		}
		return Declare(typ.Type, fmt.Sprintf("%s[%d]", name, typ.Nelems))
	case *btf.FuncProto:
		var params []string
		for _, param := range typ.Params {
			if _, variadic := param.Type.(*btf.Void); variadic {
				params = append(params, "...")
			} else {
				params = append(params, Declare(param.Type, param.Name))
			}
		}
		return Declare(typ.Return, name+"("+cmp.Or(strings.Join(params, ", "), "void")+")")
	case *btf.Const:
		return qualify("const", typ.Type, name)
	case *btf.Volatile:
		return qualify("volatile", typ.Type, name)
	case *btf.Restrict:
		return Declare(typ.Type, name)
	case *btf.TypeTag:
		return Declare(typ.Type, name)
	}
	tag, _ := tagOf(typ)
	return strings.TrimSpace(spell(tag, cmp.Or(typ.TypeName(), "{...}")) + " " + name)
}

func qualify(qualifier string, typ btf.Type, name string) string {
	if _, pointer := typ.(*btf.Pointer); pointer {
		return Declare(typ, strings.TrimSpace(qualifier+" "+name))
	}
	// An array and its elements may both carry the qualifier.
	return qualifier + " " + strings.TrimPrefix(Declare(typ, name), qualifier+" ")
}
