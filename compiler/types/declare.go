package types

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// Declare returns the C declaration of name with a type, such as
// "struct file *file" or "char comm[16]". With no name it is the type's name.
func Declare(t btf.Type, name string) string { return speller{}.declare(t, name) }

// CName returns a short name of a C type, for a message or for display beside a value. It leaves
// out what only a C compiler needs: a function's prototype, and all qualifiers except a const on
// the data.
func CName(t btf.Type) string {
	if t == nil {
		return "register"
	}
	return strings.ReplaceAll(speller{brief: true}.declare(t, ""), " [", "[")
}

type speller struct{ brief bool }

func (s speller) declare(t btf.Type, name string) string {
	switch t := t.(type) {
	case nil:
		return spaced("?", name)
	case *btf.Void:
		return spaced("void", name)
	case *btf.Pointer:
		_, toArray := t.Target.(*btf.Array)
		if _, toFunction := t.Target.(*btf.FuncProto); toArray || toFunction && !s.brief {
			return s.declare(t.Target, "(*"+name+")")
		}
		return s.declare(t.Target, "*"+name)
	case *btf.Array:
		if t.Nelems == 0 {
			return s.declare(t.Type, name+"[]")
		}
		return s.declare(t.Type, fmt.Sprintf("%s[%d]", name, t.Nelems))
	case *btf.FuncProto:
		return s.function(t, name)
	case *btf.Const:
		return s.qualified("const", t.Type, name)
	case *btf.Volatile:
		return s.qualified("volatile", t.Type, name)
	case *btf.Restrict:
		return s.declare(t.Type, name)
	case *btf.TypeTag:
		return s.declare(t.Type, name)
	}
	return spaced(spaced(Keyword(t), cmp.Or(t.TypeName(), "{...}")), name)
}

func (s speller) function(proto *btf.FuncProto, name string) string {
	if s.brief {
		return spaced("function", name)
	}
	var params []string
	for _, param := range proto.Params {
		if _, variadic := param.Type.(*btf.Void); variadic {
			params = append(params, "...")
		} else {
			params = append(params, s.declare(param.Type, param.Name))
		}
	}
	return s.declare(proto.Return, name+"("+cmp.Or(strings.Join(params, ", "), "void")+")")
}

func (s speller) qualified(qualifier string, t btf.Type, name string) string {
	switch _, pointer := t.(*btf.Pointer); {
	case s.brief && (pointer || qualifier != "const"):
		return s.declare(t, name)
	case pointer:
		return s.declare(t, spaced(qualifier, name))
	}
	// An array and its elements may both carry the qualifier.
	return qualifier + " " + strings.TrimPrefix(s.declare(t, name), qualifier+" ")
}

// Keyword returns the "struct", "union" or "enum" that goes before a type's name, or "".
func Keyword(t btf.Type) string {
	switch t := t.(type) {
	case *btf.Struct:
		return "struct"
	case *btf.Union:
		return "union"
	case *btf.Enum:
		return "enum"
	case *btf.Fwd:
		return t.Kind.String()
	}
	return ""
}

func spaced(first, second string) string { return strings.TrimSpace(first + " " + second) }
