package bpftrace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/dsl/diag"
)

type kind uint8

const (
	void kind = iota
	boolean
	integer
	pointer
	text
	buffer
	tuple
	record
	array
	cStruct
	// arguments is args itself, which becomes a record if it is used whole.
	arguments
	// opaque is C data that a script cannot use, such as a float.
	opaque
	inet
	symbol
	stack
	timestamp
	username
	macAddress
	cgroupPath
	// aggregate is what a map holds if count() or the like is assigned to it.
	aggregate
)

// A valueType is one of bpftrace's types. It is never changed once it is in use.
type valueType struct {
	kind kind
	size int

	// An integer that is flexible is known not to be negative, and takes the sign of what it meets.
	signed, flexible bool
	// enum is the type of an integer that prints as a name. For constants whose enum has not been looked
	// up, enumerators has their names instead.
	enum        *btf.Enum
	enumerators []string

	// element is what a pointer points to, or what an array has count of.
	element *valueType
	count   int
	fields  []field
	// c is a struct or a union, and name is what a cast may call it.
	c    btf.Type
	name string

	// A string is traced if it may come from outside the script. It hasControls if it may be a literal with
	// a terminal's escape sequences.
	traced, hasControls bool
	// isName says that a symbol is a function's name in Lua, and not an address.
	isName bool
	// mayBeUnset says that an inet may be the zero value.
	mayBeUnset bool
	// variant is a stack's mode, or the call that an aggregate comes from, without the value.
	variant string
}

// A field of a tuple has no name.
type field struct {
	name string
	*valueType
}

func intType(size int, signed bool) *valueType {
	return &valueType{kind: integer, size: size, signed: signed}
}

func textType(size int) *valueType { return &valueType{kind: text, size: size, traced: true} }

func pointerTo(element *valueType) *valueType {
	return &valueType{kind: pointer, size: 8, element: element}
}

func arrayOf(element *valueType, count int) *valueType {
	return &valueType{kind: array, size: element.size * count, element: element, count: count}
}

// recordOf returns a tuple or a record, with the size that it has in bpftrace.
func recordOf(k kind, fields []field) *valueType {
	t := &valueType{kind: k, fields: fields}
	roundUp := func(n, to int) int { return (n + to - 1) / to * to }
	for _, f := range fields {
		t.size = roundUp(t.size, f.alignment()) + f.size
	}
	t.size = roundUp(t.size, t.alignment())
	return t
}

func (t *valueType) alignment() int {
	most := 1
	switch t.kind {
	case text, buffer, macAddress:
	case array:
		most = t.element.alignment()
	case tuple, record:
		for _, f := range t.fields {
			most = max(most, f.alignment())
		}
	case cStruct:
		for _, m := range members(t.c) {
			most = max(most, fromBTF(m.Type).alignment())
		}
	default:
		most = min(max(t.size, 1), 8)
	}
	return most
}

var (
	voidType   = &valueType{kind: void}
	boolType   = &valueType{kind: boolean, size: 1}
	int64Type  = intType(8, true)
	uint64Type = intType(8, false)
	uint32Type = intType(4, false)
)

// fromBTF returns the type that bpftrace gives to C data.
func fromBTF(typ btf.Type) *valueType {
	size, _ := btf.Sizeof(typ)
	switch c := btf.UnderlyingType(typ).(type) {
	case *btf.Void, *btf.FuncProto:
		return voidType
	case *btf.Int:
		if c.Encoding == btf.Bool {
			return boolType
		} else if size <= 8 {
			return intType(size, c.Encoding&btf.Signed != 0)
		}
	case *btf.Enum:
		return &valueType{kind: integer, size: size, signed: c.Signed, enum: c}
	case *btf.Pointer:
		return pointerTo(fromBTF(c.Target))
	case *btf.Array:
		if isChar(c.Type) {
			return textType(size)
		}
		return arrayOf(fromBTF(c.Type), int(c.Nelems))
	case *btf.Fwd:
		return &valueType{kind: cStruct, c: c, name: c.Kind.String() + " " + c.Name}
	case *btf.Struct, *btf.Union:
		t := &valueType{kind: cStruct, size: size, c: c, name: btf.QualifiedType(typ).TypeName()}
		if _, isUnion := c.(*btf.Union); c.TypeName() != "" {
			t.name = choose(isUnion, "union ", "struct ") + c.TypeName()
		}
		return t
	}
	return &valueType{kind: opaque, size: size}
}

func isChar(typ btf.Type) bool {
	i, is := btf.UnderlyingType(typ).(*btf.Int)
	return is && i.Name == "char"
}

// members returns those of a struct or a union, with the members of anonymous ones in their places.
func members(typ btf.Type) (all []btf.Member) {
	var own []btf.Member
	switch c := btf.UnderlyingType(typ).(type) {
	case *btf.Struct:
		own = c.Members
	case *btf.Union:
		own = c.Members
	}
	for _, m := range own {
		if m.Name != "" {
			all = append(all, m)
			continue
		}
		for _, inner := range members(m.Type) {
			inner.Offset += m.Offset
			all = append(all, inner)
		}
	}
	return all
}

func (t *valueType) isWord() bool { return t.kind == integer || t.kind == pointer }

func (t *valueType) hasFields() bool { return t.kind == tuple || t.kind == record }

func (t *valueType) fieldIndex(name string) int {
	return slices.IndexFunc(t.fields, func(f field) bool { return f.name == name })
}

func (t *valueType) String() string {
	var parts []string
	for _, f := range t.fields {
		parts = append(parts, choose(f.name == "", "", f.name+"=")+f.String())
	}
	switch t.kind {
	case integer:
		return fmt.Sprintf("%sint%d", choose(t.signed, "", "u"), 8*t.size)
	case pointer:
		return t.element.String() + " *"
	case array:
		return fmt.Sprintf("%s[%d]", t.element, t.count)
	case tuple, record:
		return "(" + strings.Join(parts, ", ") + ")"
	case cStruct:
		return cmp.Or(t.name, "an unnamed struct")
	case stack:
		return t.name + "(" + t.variant + ")"
	case aggregate:
		return t.name + "(" + t.variant + ")"
	}
	return map[kind]string{
		void: "void", boolean: "bool", text: "string", buffer: "buffer", arguments: "args", opaque: "a type that bpftrace cannot read",
		inet: "inet", symbol: "symbol", timestamp: "timestamp", username: "username", macAddress: "macaddr", cgroupPath: "cgroup_path",
	}[t.kind]
}

// same reports whether two types are equal in all that the translation depends on.
func same(a, b *valueType) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	return a.kind == b.kind && a.size == b.size && a.signed == b.signed && a.flexible == b.flexible && a.enum == b.enum &&
		len(a.enumerators) == len(b.enumerators) && a.name == b.name && a.variant == b.variant && a.traced == b.traced &&
		a.hasControls == b.hasControls && a.isName == b.isName && a.mayBeUnset == b.mayBeUnset && same(a.element, b.element) &&
		slices.EqualFunc(a.fields, b.fields, func(x, y field) bool { return x.name == y.name && same(x.valueType, y.valueType) })
}

// promote returns the type that holds the values of two types, or nil if there is none. a may be nil.
func promote(a, b *valueType) *valueType {
	if a == nil || a == b {
		return b
	} else if a.kind != b.kind {
		return nil
	}
	both := *a
	both.size = max(a.size, b.size)
	both.traced, both.hasControls = a.traced || b.traced, a.hasControls || b.hasControls
	both.isName, both.mayBeUnset = a.isName || b.isName, a.mayBeUnset || b.mayBeUnset
	switch a.kind {
	case integer:
		return promoteIntegers(a, b)
	case tuple, record:
		return promoteFields(a, b)
	case pointer:
		if a.element.kind == void {
			return b
		} else if b.element.kind != void && a.element.String() != b.element.String() {
			return nil
		}
	case array, cStruct:
		if a.String() != b.String() || a.size != b.size {
			return nil
		}
	case stack, aggregate:
		if both.signed = a.signed || b.signed; a.String() != b.String() {
			return nil
		}
	}
	return &both
}

func promoteIntegers(a, b *valueType) *valueType {
	both := intType(max(a.size, b.size), a.signed && !a.flexible || b.signed && !b.flexible)
	switch {
	case a.flexible && b.flexible:
		both.signed, both.flexible = true, true
	case a.flexible || b.flexible:
	case a.signed != b.signed && choose(a.signed, a.size <= b.size, b.size <= a.size):
		both.size = min(2*both.size, 8)
	case a.enum != nil && a.enum == b.enum:
		return a
	case a.enumerators != nil && b.enumerators != nil:
		both.enumerators = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.enumerators, b.enumerators))))
	}
	return both
}

func promoteFields(a, b *valueType) *valueType {
	if len(a.fields) != len(b.fields) {
		return nil
	}
	fields := slices.Clone(a.fields)
	for i, f := range fields {
		other := choose(a.kind == record, b.fieldIndex(f.name), i)
		// A name and an address are different values in Lua, and only a whole value is converted.
		if other < 0 || f.isName != b.fields[other].isName {
			return nil
		}
		if fields[i].valueType = promote(f.valueType, b.fields[other].valueType); fields[i].valueType == nil {
			return nil
		}
	}
	return recordOf(a.kind, fields)
}

// A slot is the type of a variable, or of a map's keys or values. A round reads the type that
// the previous round has found, so the order of statements does not matter.
type slot struct {
	known, next *valueType
	// isDeclared says that the script states the type, which then does not grow.
	isDeclared bool
}

// get returns the type, or ends the statement if that is not known yet.
func (s *slot) get() *valueType {
	if s.known == nil {
		panic(s)
	}
	return s.known
}

// widen makes room for a value, and returns the type so far.
func (s *slot) widen(t *valueType, what string, at diag.Span) *valueType {
	both := promote(s.next, t)
	if both == nil {
		fail(at, "%s has the type %s elsewhere, and %s here", what, s.next, t)
	}
	if !s.isDeclared || both.kind != integer {
		s.next = both
	}
	return s.next
}

func (s *slot) commit() (changed bool) {
	changed = !same(s.known, s.next)
	s.known = s.next
	return changed
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
