package target

import (
	"slices"

	"github.com/cilium/ebpf/btf"
)

// A class is the kind of register that takes a part of a value.
type class uint8

const (
	noClass class = iota
	floatClass
	integerClass
)

func count(classes []class, wanted class) int {
	return len(slices.DeleteFunc(slices.Clone(classes), func(c class) bool { return c != wanted }))
}

// maxHomogeneous is how many floats of one size arm64 passes as one value, each
// in a register.
const maxHomogeneous = 4

// classify returns the class of each word of a value that is passed in registers. On arm64, a value
// that consists only of floats gets a class for each float.
func (a *Arch) classify(typ btf.Type) []class {
	if floats := a.homogeneous(typ); floats > 0 {
		return slices.Repeat([]class{floatClass}, floats)
	}
	if a.inMemory(typ) {
		return nil
	}
	if a.Name == "arm64" {
		return slices.Repeat([]class{integerClass}, Words(typ))
	}
	classes := make([]class, Words(typ))
	for _, s := range scalars(typ, 0) {
		first, last := s.offset/wordSize, (s.offset+s.size-1)/wordSize
		for word := first; word <= last && word < len(classes); word++ {
			if !s.isFloat {
				classes[word] = integerClass
			} else if word == first { // a vector takes one register
				classes[word] = max(classes[word], floatClass)
			}
		}
	}
	return classes
}

// homogeneous returns the number of floats in a value that arm64 passes in floating-point
// registers, and 0 for any other value.
func (a *Arch) homogeneous(typ btf.Type) int {
	size, _ := btf.Sizeof(typ)
	if a.Name != "arm64" || size > maxHomogeneous*maxInRegisters {
		return 0
	}
	all := scalars(typ, 0)
	if len(all) == 0 || slices.ContainsFunc(all, func(s scalar) bool { return !s.isFloat || s.size != all[0].size }) || size/all[0].size > maxHomogeneous {
		return 0
	}
	return size / all[0].size
}

func (a *Arch) inMemory(typ btf.Type) bool {
	size, _ := btf.Sizeof(typ)
	if a.Name == "arm64" {
		return size > maxInRegisters && a.homogeneous(typ) == 0
	}
	return size > maxInRegisters || isPacked(typ) || isExtended(a, typ)
}

// isExtended reports whether a value is x86's long double, which is passed in
// memory and returned in a floating-point register.
func isExtended(a *Arch, typ btf.Type) bool {
	size, _ := btf.Sizeof(typ)
	return a.Name == "amd64" && size == maxInRegisters && slices.ContainsFunc(scalars(typ, 0), func(s scalar) bool { return s.name == "long double" })
}

// A scalar is a part of a value that is not itself a struct, union or array.
type scalar struct {
	offset, size int
	isFloat      bool
	name         string
}

// scalars lists the scalars of a small value that starts at offset.
func scalars(typ btf.Type, offset int) (all []scalar) {
	size, _ := btf.Sizeof(typ)
	if size == 0 {
		return nil
	}
	switch typ := btf.UnderlyingType(typ).(type) {
	case *btf.Struct, *btf.Union:
		for _, m := range parts(typ) {
			if m.BitfieldSize > 0 {
				all = append(all, scalar{offset: offset + int(m.Offset.Bytes()), size: 1})
			} else if inner, _ := btf.Sizeof(m.Type); inner <= size {
				all = append(all, scalars(m.Type, offset+int(m.Offset.Bytes()))...)
			}
		}
	case *btf.Array:
		for i := range int(typ.Nelems) {
			all = append(all, scalars(typ.Type, offset+i*size/int(typ.Nelems))...)
		}
	default:
		_, isFloat := typ.(*btf.Float)
		all = []scalar{{offset, size, isFloat, typ.TypeName()}}
	}
	return all
}

// parts returns the members of a struct or union, or an array's element.
func parts(typ btf.Type) []btf.Member {
	switch typ := btf.UnderlyingType(typ).(type) {
	case *btf.Struct:
		return typ.Members
	case *btf.Union:
		return typ.Members
	case *btf.Array:
		return []btf.Member{{Type: typ.Type}}
	}
	return nil
}

func isPacked(typ btf.Type) bool {
	return slices.ContainsFunc(parts(typ), func(m btf.Member) bool {
		return isPacked(m.Type) || m.BitfieldSize == 0 && int(m.Offset.Bytes())%alignment(m.Type) != 0
	})
}

// alignment returns a type's natural alignment. BTF does not record attributes that change it.
func alignment(typ btf.Type) int {
	members, widest := parts(typ), 1
	if members == nil {
		size, _ := btf.Sizeof(typ)
		return max(size&-size, 1)
	}
	for _, m := range members {
		widest = max(widest, alignment(m.Type))
	}
	return widest
}
