// Package types defines the types of the values in probe functions, and is the only place that
// computes their layout in memory. Both the compiler and the host use it, so they always agree on
// that.
//
// It also has helpers for C types, which are represented as BTF. It imports only dsl.
package types

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/dsl/diag"
)

// A Kind says what a value holds when it is neither nil nor a boolean.
type Kind uint8

// The kinds.
const (
	None Kind = iota // the value is always nil or a boolean
	Int
	Pointer
	Symbol // a code address in the form of a stack's frame, shown by name
	String
	Stack     // frames, innermost first, 8 bytes each
	Address   // an IP address of 4 or 16 bytes
	Float     // the bits of a double
	Copy      // what deref has copied; see form.go
	Cgroup    // a cgroup's id, shown as its path
	Container // the id of a container's cgroup, or 0 for the host
	Record
)

// IsWord reports whether the kind's payload is one 64-bit word.
func (k Kind) IsWord() bool {
	return k == Int || k == Pointer || k == Symbol || k == Float || k == Cgroup || k == Container
}

// IsBuffer reports whether the kind's payload is a length and bytes.
func (k Kind) IsBuffer() bool { return k == String || k == Stack || k == Address || k == Copy }

func (k Kind) String() string {
	return [...]string{"nothing", "integer", "pointer", "symbol", "string", "stack", "address", "float", "copy", "cgroup path", "container", "record"}[k]
}

// A Type is a set of values. It may include any of nil, false and true, and the values of at most
// one Kind. The zero Type is the empty set.
type Type struct {
	Kind             Kind
	Nil, False, True bool

	Cap    int      // a buffer's greatest length in bytes
	Fields []Field  // a Record's
	Target btf.Type // what a Pointer points to
	User   bool     // the Pointer is known to be a user address
	Form   *Form    // a Copy's
	// Shown may be set on a field of a record that holds a site's arguments. Such a record is only
	// ever emitted, so Join and Equal ignore it.
	Shown *Display
}

// A Field is a member of a record.
type Field struct {
	Key  Key
	Type Type
}

// A Key names a field: by Name if Index is 0, else by position from 1.
type Key struct {
	Name  string
	Index int
}

func (k Key) String() string {
	if k.Index == 0 {
		return k.Name
	}
	return "[" + strconv.Itoa(k.Index) + "]"
}

// Integer returns the type of all integers.
func Integer() Type { return Type{Kind: Int} }

// Boolean returns the type of true and false.
func Boolean() Type { return Type{False: true, True: true} }

// Text returns the type of strings of at most capacity bytes.
func Text(capacity int) Type { return Type{Kind: String, Cap: capacity} }

// VoidPointer returns the type of pointers to nothing known.
func VoidPointer() Type { return Type{Kind: Pointer, Target: &btf.Void{}} }

// IsEmpty reports whether no value has the type.
func (t Type) IsEmpty() bool { return !t.CanBeTruthy() && !t.CanBeFalsy() }

// CanBeTruthy reports whether a test of the value may succeed.
func (t Type) CanBeTruthy() bool { return t.True || t.Kind != None }

// CanBeFalsy reports whether a test of the value may fail.
func (t Type) CanBeFalsy() bool { return t.Nil || t.False }

// Is reports whether the value is always of kind k.
func (t Type) Is(k Kind) bool { return t.Kind == k && !t.Nil && !t.False && !t.True }

// Has reports whether the value, or a field at any depth, may be of kind k.
func (t Type) Has(k Kind) bool {
	return t.Kind == k || slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.Has(k) })
}

// Truthy returns t without nil and false.
func (t Type) Truthy() Type {
	t.Nil, t.False = false, false
	return t
}

// Falsy returns only the nil and false of t.
func (t Type) Falsy() Type { return Type{Nil: t.Nil, False: t.False} }

// OrNil returns t with nil.
func (t Type) OrNil() Type {
	t.Nil = true
	return t
}

// NotNil returns t without nil.
func (t Type) NotNil() Type {
	t.Nil = false
	return t
}

// FieldIndex returns the position in Fields of the field with a key, or -1.
func (t Type) FieldIndex(key Key) int {
	return slices.IndexFunc(t.Fields, func(f Field) bool { return f.Key == key })
}

// Stored returns the type in which a state keeps values of t. If t has one boolean, that type has
// both, since host code may store the other.
func (t Type) Stored() Type {
	t.False = t.False || t.True
	t.True = t.False
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = t.Fields[i].Type.Stored()
	}
	return t
}

// Join returns the smallest type that holds all values of a and b. It fails if they differ in kind.
// A field that only one of two records has may be nil in the result.
func Join(a, b Type) (Type, bool) {
	if a.Kind == None {
		a, b = b, a
	}
	t := a
	t.Nil, t.False, t.True = a.Nil || b.Nil, a.False || b.False, a.True || b.True
	if b.Kind == None {
		return t, true
	}
	if a.Kind != b.Kind || !reflect.DeepEqual(a.Form, b.Form) {
		return Type{}, false
	}
	t.Cap = max(a.Cap, b.Cap)
	t.User = a.User && b.User
	if t.Kind == Pointer && !SameC(a.Target, b.Target) {
		t.Target = &btf.Void{}
	}
	var ok bool
	t.Fields, ok = joinFields(a, b)
	return t, ok
}

func joinFields(a, b Type) ([]Field, bool) {
	var fields []Field
	for _, f := range a.Fields {
		other := Type{Nil: true}
		if i := b.FieldIndex(f.Key); i >= 0 {
			other = b.Fields[i].Type
		}
		joined, ok := Join(f.Type, other)
		if !ok {
			return nil, false
		}
		fields = append(fields, Field{f.Key, joined})
	}
	for _, f := range b.Fields {
		if a.FieldIndex(f.Key) < 0 {
			fields = append(fields, Field{f.Key, f.Type.OrNil()})
		}
	}
	return fields, true
}

// Equal reports whether a and b are one type, with one layout.
func Equal(a, b Type) bool {
	return a.Kind == b.Kind && a.Nil == b.Nil && a.False == b.False && a.True == b.True &&
		a.Cap == b.Cap && a.User == b.User && (a.Kind != Pointer || SameC(a.Target, b.Target)) && reflect.DeepEqual(a.Form, b.Form) &&
		slices.EqualFunc(a.Fields, b.Fields, func(x, y Field) bool { return x.Key == y.Key && Equal(x.Type, y.Type) })
}

// Holds reports whether every value of other is one of t.
func (t Type) Holds(other Type) bool {
	joined, ok := Join(t, other)
	return ok && Equal(joined, t)
}

// String describes the type to a user.
func (t Type) String() string { return t.describe(false) }

// Signature is like String, but includes the capacities, so types with different layouts differ in
// it.
func (t Type) Signature() string { return t.describe(true) }

func (t Type) describe(exact bool) string {
	var parts []string
	switch {
	case t.Kind == Record:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = f.Type.describe(exact)
			if f.Key.Index != i+1 {
				fields[i] = f.Key.String() + " = " + fields[i]
			}
		}
		parts = append(parts, "{"+strings.Join(fields, ", ")+"}")
	case t.Kind.IsBuffer() && exact:
		parts = append(parts, fmt.Sprintf("%s(%d)", t.Kind, t.Cap))
	case t.Kind != None:
		parts = append(parts, t.Kind.String())
	}
	switch {
	case t.True && t.False:
		parts = append(parts, "boolean")
	case t.True || t.False:
		parts = append(parts, strconv.FormatBool(t.True))
	}
	if t.Nil {
		parts = append(parts, "nil")
	}
	if len(parts) == 0 {
		return "nothing"
	}
	return diag.List(parts, "or")
}
