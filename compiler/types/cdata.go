package types

import (
	"strings"

	"github.com/cilium/ebpf/btf"
)

// SameC reports whether two C types are the same, ignoring qualifiers and typedefs.
func SameC(a, b btf.Type) bool {
	if a == nil || b == nil {
		return a == b
	}
	a, b = btf.UnderlyingType(a), btf.UnderlyingType(b)
	if a == b {
		return true
	}
	name := CName(a)
	return name == CName(b) && !strings.Contains(name, "{") && sameSize(a, b)
}

// sameSize distinguishes structs that have the same name in different files. A forward declaration
// has no size, and matches any.
func sameSize(a, b btf.Type) bool {
	sizeA, errA := btf.Sizeof(a)
	sizeB, errB := btf.Sizeof(b)
	return errA != nil || errB != nil || sizeA == sizeB
}

// A Scalar is how to read an integer, enum, bool or pointer.
type Scalar struct {
	Size   int
	Signed bool
	Bool   bool
}

// ScalarOf reports whether t fits a register, and how it is read.
func ScalarOf(t btf.Type) (Scalar, bool) {
	switch t := btf.UnderlyingType(t).(type) {
	case *btf.Int:
		return Scalar{int(t.Size), t.Encoding&btf.Signed != 0, t.Encoding&btf.Bool != 0}, t.Size <= WordSize
	case *btf.Enum:
		return Scalar{Size: int(t.Size), Signed: enumIsSigned(t)}, true
	case *btf.Pointer:
		return Scalar{Size: WordSize}, true
	}
	return Scalar{}, false
}

// enumIsSigned reports whether an enum is signed. Older BTF does not record that, so it guesses: a
// 32-bit constant that reads as a small negative number is taken to be one.
func enumIsSigned(e *btf.Enum) bool {
	if e.Signed || e.Size != 4 {
		return e.Signed
	}
	for _, v := range e.Values {
		if n := int32(v.Value); n < 0 && n >= -4096 {
			return true
		}
	}
	return false
}

// A ByteClass says whether an array's elements make it a string.
type ByteClass uint8

// The byte classes.
const (
	NotBytes ByteClass = iota
	Chars              // a string that ends at its first NUL
	Bytes              // a string of the array's whole length
)

// ByteClassOf classifies the element type of an array.
func ByteClassOf(element btf.Type) ByteClass {
	i, ok := btf.UnderlyingType(element).(*btf.Int)
	switch {
	case !ok || i.Size != 1 || i.Encoding&btf.Bool != 0:
		return NotBytes
	case i.Name == "char":
		return Chars
	case i.Encoding&btf.Signed != 0:
		return NotBytes
	}
	return Bytes
}

// IsFloat reports whether t is a float or a double.
func IsFloat(t btf.Type) bool {
	f, is := btf.UnderlyingType(t).(*btf.Float)
	return is && (f.Size == 4 || f.Size == 8) && f.Name != "vector"
}

// A Sequence is the struct behind a Go string or slice, or a Rust &str.
type Sequence struct {
	Element btf.Type
	// Data and Length are the offsets of its pointer and of the number of elements.
	Data, Length btf.Bits
}

// SequenceOf reports whether t is such a struct.
func SequenceOf(t btf.Type) (Sequence, bool) {
	name, first := btf.UnderlyingType(t).TypeName(), "array"
	if name == "string" {
		first = "str"
	} else if !strings.HasPrefix(name, "[]") {
		return Sequence{}, false
	}
	data, hasData := FindMember(t, first)
	length, hasLength := FindMember(t, "len")
	pointer, isPointer := btf.UnderlyingType(data.Type).(*btf.Pointer)
	if !hasData || !hasLength || !isPointer {
		return Sequence{}, false
	}
	return Sequence{pointer.Target, data.Offset, length.Offset}, true
}

// Complete returns the definition of a struct or union that is only declared, if it is among the
// types that have its name. It returns any other type as it is.
func Complete(t btf.Type, named func(name string) ([]btf.Type, error)) btf.Type {
	forward, ok := btf.UnderlyingType(t).(*btf.Fwd)
	if !ok {
		return t
	}
	candidates, _ := named(forward.Name) // without them it stays incomplete
	for _, candidate := range candidates {
		if CName(candidate) == CName(forward) && len(Members(candidate)) > 0 {
			return candidate
		}
	}
	return t
}
