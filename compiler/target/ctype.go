package target

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/types"
	"gtr/dsl/diag"
)

var typeToken = regexp.MustCompile(`\w+(?:(?:::|[./-])\w+|<.*>)*|\S`) // names of C++ and Go too

// ParseType returns the type that a C type name stands for, such as "const struct sock *" or
// "char[16]". Qualifiers are dropped. C's own types and the fixed-width names are resolved without
// types, which may be nil if only those are needed.
//
// A wrong name gives a *diag.Error with no span.
func ParseType(types Types, text string) (btf.Type, error) {
	tokens := slices.DeleteFunc(typeToken.FindAllString(text, -1), isQualifier)
	wordCount := slices.IndexFunc(tokens, func(token string) bool { return !isIdentifier(token) })
	if wordCount < 0 {
		wordCount = len(tokens)
	}
	words, rest := tokens[:wordCount], tokens[wordCount:]

	pointers := 0
	for ; len(rest) > 0 && rest[0] == "*"; rest = rest[1:] {
		pointers++
	}
	var lengths []uint32
	for ; len(rest) >= 3 && rest[0] == "[" && rest[2] == "]"; rest = rest[3:] {
		length, err := strconv.ParseUint(rest[1], 0, 32)
		if err != nil {
			return nil, malformedType(text)
		}
		lengths = append(lengths, uint32(length))
	}
	if len(words) == 0 || len(rest) > 0 {
		return nil, malformedType(text)
	}

	typ, err := baseType(types, words, text)
	if err != nil {
		return nil, err
	}
	for range pointers {
		typ = &btf.Pointer{Target: typ}
	}
	for _, length := range slices.Backward(lengths) {
		size, err := btf.Sizeof(typ)
		if err != nil || size == 0 || int64(size)*int64(length) > math.MaxInt32 {
			return nil, &diag.Error{Message: fmt.Sprintf("the array type %q has no usable size", text)}
		}
		typ = ArrayOf(typ, length)
	}
	return typ, nil
}

// ArrayOf returns the type of an array.
func ArrayOf(element btf.Type, length uint32) *btf.Array {
	return &btf.Array{Index: Integer(4, false), Type: element, Nelems: length}
}

// Integer returns the type s8, u8, s16 and so on that has a size in bytes.
func Integer(size uint32, signed bool) *btf.Int {
	if signed {
		return &btf.Int{Name: fmt.Sprint("s", size*8), Size: size, Encoding: btf.Signed}
	}
	return &btf.Int{Name: fmt.Sprint("u", size*8), Size: size}
}

func malformedType(text string) error {
	return &diag.Error{
		Message: fmt.Sprintf("%q is not a C type name", text),
		Hint:    `write it as in a cast: "unsigned long", "struct sock *", "char[16]"`,
	}
}

func isQualifier(word string) bool {
	switch word {
	case "const", "volatile", "restrict", "__user", "__kernel", "__rcu", "__percpu", "__iomem":
		return true
	}
	return false
}

func isIdentifier(token string) bool {
	c := token[0]
	return c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

func baseType(types Types, words []string, text string) (btf.Type, error) {
	if typ := basicType(words); typ != nil {
		return typ, nil
	}
	switch {
	case len(words) == 2 && words[0] == "class":
		return namedType(types, "struct", words[1])
	case len(words) == 2 && isTag(words[0]):
		return namedType(types, words[0], words[1])
	case len(words) == 1 && !isTag(words[0]):
		if typ := standardTypedef(words[0]); typ != nil {
			return typ, nil
		}
		return namedType(types, "", words[0])
	}
	return nil, malformedType(text)
}

func isTag(word string) bool {
	return word == "struct" || word == "union" || word == "enum"
}

// basicType returns the type that C's own keywords spell, or nil.
func basicType(words []string) btf.Type {
	sign := ""
	if i := slices.IndexFunc(words, func(w string) bool { return w == "signed" || w == "unsigned" }); i >= 0 {
		sign, words = words[i], slices.Concat(words[:i], words[i+1:])
	}
	integer := func(name string, size uint32) btf.Type {
		if sign == "unsigned" {
			return &btf.Int{Name: "unsigned " + name, Size: size}
		}
		return &btf.Int{Name: name, Size: size, Encoding: btf.Signed}
	}
	spelling := strings.Join(slices.Sorted(slices.Values(words)), " ")
	switch spelling {
	case "", "int":
		return integer("int", 4)
	case "short", "int short":
		return integer("short", 2)
	case "long", "int long":
		return integer("long", 8)
	case "long long", "int long long":
		return integer("long long", 8)
	case "__int128":
		return integer("__int128", 16)
	case "char":
		switch sign {
		case "":
			return &btf.Int{Name: "char", Size: 1, Encoding: btf.Char}
		case "signed":
			return integer("signed char", 1)
		}
		return integer("char", 1)
	}
	if sign != "" {
		return nil
	}
	switch spelling {
	case "void":
		return &btf.Void{}
	case "bool", "_Bool":
		return &btf.Int{Name: "bool", Size: 1, Encoding: btf.Bool}
	case "float":
		return &btf.Float{Name: "float", Size: 4}
	case "double":
		return &btf.Float{Name: "double", Size: 8}
	}
	return nil
}

var fixedWidth = regexp.MustCompile(`^(?:(?:__)?([us]|[bl]e)(8|16|32|64)|(u?int)(8|16|32|64)_t)$`)

// standardTypedef returns a typedef that means the same on every 64-bit Linux, or nil.
func standardTypedef(name string) btf.Type {
	integer := func(size uint32, signed bool) btf.Type {
		typ := Integer(size, signed)
		typ.Name = name
		return typ
	}
	if m := fixedWidth.FindStringSubmatch(name); m != nil {
		bits, _ := strconv.ParseUint(m[2]+m[4], 10, 32)
		return integer(uint32(bits/8), m[1] == "s" || m[3] == "int")
	}
	switch name {
	case "size_t", "uintptr_t":
		return integer(8, false)
	case "ssize_t", "intptr_t", "ptrdiff_t", "off_t", "loff_t":
		return integer(8, true)
	case "pid_t":
		return integer(4, true)
	case "uid_t", "gid_t":
		return integer(4, false)
	}
	return nil
}

// UnknownType begins the message for a name that no type has.
const UnknownType = "unknown type "

// namedType looks up a struct, union or enum by its tag, or a typedef if tag is "".
func namedType(types Types, tag, name string) (btf.Type, error) {
	unknown := &diag.Error{Message: UnknownType + spell(tag, name)}
	if types == nil {
		return nil, unknown
	}
	candidates, err := types.Named(name)
	if err != nil {
		return nil, err
	}
	var declared btf.Type
	for _, typ := range candidates {
		_, incomplete := typ.(*btf.Fwd)
		switch other, ok := tagOf(typ); {
		case !ok:
		case other != tag:
			unknown.Hint = "did you mean " + spell(other, name) + "?"
		case incomplete:
			declared = typ
		default:
			return typ, nil
		}
	}
	if declared != nil {
		return declared, nil
	}
	if unknown.Hint == "" {
		unknown.Hint = suggestType(types, name)
	}
	return nil, unknown
}

func suggestType(types Types, name string) string {
	var spellings []string
	for _, miss := range diag.NearMisses(name, types.Names()) {
		candidates, _ := types.Named(miss)
		for _, typ := range candidates {
			if tag, ok := tagOf(typ); ok && !slices.Contains(spellings, spell(tag, miss)) {
				spellings = append(spellings, spell(tag, miss))
			}
		}
	}
	if len(spellings) == 0 {
		return ""
	}
	return "did you mean " + diag.List(spellings, "or") + "?"
}

// tagOf returns the keyword that goes before a type's name, if C can name it.
func tagOf(typ btf.Type) (tag string, named bool) {
	_, isTypedef := typ.(*btf.Typedef)
	tag = types.Keyword(typ)
	return tag, tag != "" || isTypedef
}

func spell(tag, name string) string {
	return strings.TrimSpace(tag + " " + name)
}
