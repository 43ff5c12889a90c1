package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"reflect"
	"slices"

	"github.com/cilium/ebpf/btf"
	"github.com/go-delve/delve/pkg/dwarf/op"

	"gtr/compiler/target"
	"gtr/runtime/internal/scan"
)

// convert makes the BTF type for one DWARF entry. The target of a pointer is left for later.
func (t *cTypes) convert(e *dwarf.Entry) btf.Type {
	size := uint32(numberOf(e, dwarf.AttrByteSize))
	switch e.Tag {
	case dwarf.TagBaseType:
		return baseType(nameOf(e), size, numberOf(e, dwarf.AttrEncoding))
	case dwarf.TagPointerType, dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		pointer := &btf.Pointer{Target: &btf.Void{}}
		t.pending = append(t.pending, pendingPointer{pointer, e})
		return pointer
	case dwarf.TagTypedef:
		inner := t.referredBy(e)
		return t.addWeight(&btf.Typedef{Name: t.data.qualifiedName(e), Type: inner}, inner)
	case dwarf.TagConstType:
		inner := t.referredBy(e)
		return t.addWeight(&btf.Const{Type: inner}, inner)
	case dwarf.TagVolatileType, dwarf.TagAtomicType:
		inner := t.referredBy(e)
		return t.addWeight(&btf.Volatile{Type: inner}, inner)
	case dwarf.TagRestrictType:
		inner := t.referredBy(e)
		return t.addWeight(&btf.Restrict{Type: inner}, inner)
	case dwarf.TagArrayType:
		return t.array(e)
	case dwarf.TagSubroutineType:
		if size > 0 { // a Go function's value points to its closure
			return &btf.Pointer{Target: &btf.Void{}}
		}
		return t.function(e)
	case dwarf.TagEnumerationType:
		return t.enum(e, size)
	case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType:
		return t.compound(e, size)
	case dwarf.TagUnspecifiedType: // the type of nullptr
		return &btf.Pointer{Target: &btf.Void{}}
	case dwarf.TagPtrToMemberType:
		if _, isMethod := t.referredBy(e).(*btf.FuncProto); isMethod {
			return target.ArrayOf(target.Integer(8, false), 2)
		}
		return target.Integer(8, true)
	}
	return unreadable()
}

func (t *cTypes) compound(e *dwarf.Entry, size uint32) btf.Type {
	name := t.data.qualifiedName(e)
	if e.Tag == dwarf.TagUnionType {
		union := &btf.Union{Name: name, Size: size}
		if other := t.knownOrForward(e, union, btf.FwdUnion); other != union {
			return other
		}
		union.Members = t.members(e, union)
		return union
	}
	compound := &btf.Struct{Name: name, Size: size}
	if other := t.knownOrForward(e, compound, btf.FwdStruct); other != compound {
		return other
	}
	compound.Members = t.members(e, compound)
	return t.asSequence(e, compound)
}

// The DWARF attributes that Go adds, and the values of attrGoKind, which are those of
// reflect.Kind.
const (
	attrGoKind    dwarf.Attr = 0x2900
	attrGoElement dwarf.Attr = 0x2902

	goSlice  = 23
	goString = 24
)

// asSequence renames the structs behind Go's and Rust's strings and Go's slices to the names
// that gtr's compiler recognises. The original name stays as a typedef.
func (t *cTypes) asSequence(e *dwarf.Entry, s *btf.Struct) btf.Type {
	named := &btf.Typedef{Name: s.Name, Type: s}
	switch kind := numberOf(e, attrGoKind); {
	case kind == goString:
		s.Name = "string"
	case kind == goSlice:
		offset, _ := e.Val(attrGoElement).(dwarf.Offset)
		s.Name = "[]" + nameOf(cmp.Or(t.data.entry(offset), e))
	case s.Name == "&str" && len(s.Members) == 2: // Rust's
		s.Name, s.Members[0].Name, s.Members[1].Name = "string", "str", "len"
	default:
		return s
	}
	return t.addWeight(named, s)
}

// knownOrForward decides what stands for a struct or union. If the kernel's BTF has a matching
// type, it returns that. If e only declares the type, it returns a forward declaration.
// Otherwise it returns compound, whose members the caller then fills in.
func (t *cTypes) knownOrForward(e *dwarf.Entry, compound btf.Type, kind btf.FwdKind) btf.Type {
	incomplete := e.Val(dwarf.AttrDeclaration) != nil
	if name := compound.TypeName(); name != "" && t.known != nil {
		for _, other := range t.known(name) {
			size, _ := btf.Sizeof(other)
			if reflect.TypeOf(other) == reflect.TypeOf(compound) && (incomplete || int64(size) == numberOf(e, dwarf.AttrByteSize)) {
				return other
			}
		}
	}
	if incomplete {
		return &btf.Fwd{Name: compound.TypeName(), Kind: kind}
	}
	return compound
}

// The values of DW_AT_encoding for base types.
const (
	encodedBool       = 2
	encodedComplex    = 3
	encodedFloat      = 4
	encodedSigned     = 5
	encodedSignedChar = 6
)

func baseType(name string, size uint32, encoding int64) btf.Type {
	switch encoding {
	case encodedBool:
		return &btf.Int{Name: name, Size: size, Encoding: btf.Bool}
	case encodedComplex:
		half := &btf.Float{Size: size / 2}
		return &btf.Struct{Name: name, Size: size, Members: []btf.Member{{Name: "real", Type: half}, {Name: "imag", Type: half, Offset: btf.Bits(4 * size)}}}
	case encodedFloat:
		return &btf.Float{Name: name, Size: size}
	case encodedSigned, encodedSignedChar:
		return &btf.Int{Name: name, Size: size, Encoding: btf.Signed}
	}
	if size == 0 { // Rust's ()
		return &btf.Struct{Name: name}
	}
	return &btf.Int{Name: name, Size: size}
}

func (t *cTypes) array(e *dwarf.Entry) btf.Type {
	const attrVector = 0x2107
	inner := t.referredBy(e)
	element, array := inner, target.ArrayOf(inner, 0)
	dimensions := t.data.children(e)
	for _, dimension := range slices.Backward(dimensions[:min(len(dimensions), maxNesting)]) {
		length := numberOf(dimension, dwarf.AttrCount)
		if last, bounded := dimension.Val(dwarf.AttrUpperBound).(int64); bounded {
			length = last + 1
		}
		array = target.ArrayOf(element, uint32(length))
		element = array
	}
	if size, _ := btf.Sizeof(array); e.Val(attrVector) != nil {
		return &btf.Float{Name: "vector", Size: uint32(size)}
	}
	return t.addWeight(array, inner)
}

func (t *cTypes) enum(e *dwarf.Entry, size uint32) *btf.Enum {
	encoding := numberOf(e, dwarf.AttrEncoding)
	enum := &btf.Enum{Name: t.data.qualifiedName(e), Size: size, Signed: encoding == encodedSigned || encoding == encodedSignedChar}
	for _, constant := range t.data.children(e) {
		value := numberOf(constant, dwarf.AttrConstValue)
		enum.Signed = enum.Signed || value < 0
		enum.Values = append(enum.Values, btf.EnumValue{Name: nameOf(constant), Value: uint64(value)})
	}
	return enum
}

// members converts the members of a struct or union. A C++ base class becomes an anonymous
// member. Bases come last, because a class's own members hide inherited ones of the same name.
func (t *cTypes) members(e *dwarf.Entry, compound btf.Type) (members []btf.Member) {
	var bases []btf.Member
	for _, child := range t.data.children(e) {
		start, isFixed := memberStart(child)
		switch {
		case child.Tag == dwarf.TagVariantPart: // a Rust enum
			members = append(members, btf.Member{Name: "bytes", Type: target.ArrayOf(target.Integer(1, false), uint32(numberOf(e, dwarf.AttrByteSize)))})
			continue
		case child.Tag != dwarf.TagMember && child.Tag != dwarf.TagInheritance || !isFixed || child.Val(dwarf.AttrDeclaration) != nil:
			continue
		}
		bits := numberOf(child, dwarf.AttrBitSize)
		offset := 8*start + numberOf(child, dwarf.AttrDataBitOffset)
		// Before DWARF 5, a bitfield's offset counts from the most significant bit of its
		// storage unit.
		if fromTop, old := child.Val(dwarf.AttrBitOffset).(int64); old {
			offset += 8*numberOf(child, dwarf.AttrByteSize) - fromTop - bits
		}
		m := btf.Member{Name: nameOf(child), Type: t.referredBy(child), Offset: btf.Bits(offset), BitfieldSize: btf.Bits(bits)}
		if t.weights[compound]+t.weights[m.Type] > maxWeight || bits < 0 || bits > 128 || offset < 0 {
			continue
		}
		if t.addWeight(compound, m.Type); child.Tag == dwarf.TagInheritance {
			bases = append(bases, m)
		} else {
			members = append(members, m)
		}
	}
	return append(members, bases...)
}

// memberStart returns a member's offset in bytes. DWARF 2 gives every offset as an expression,
// which normally just adds a constant. Only that of a virtual base class does more, and such a
// member has no fixed offset.
func memberStart(member *dwarf.Entry) (start int64, isFixed bool) {
	formula, isFormula := member.Val(dwarf.AttrDataMemberLoc).([]byte)
	if !isFormula {
		return numberOf(member, dwarf.AttrDataMemberLoc), true
	}
	c := scan.Cursor{Rest: formula}
	code, addend := op.Opcode(c.Fixed(1)), c.LEB()
	return int64(addend), code == op.DW_OP_plus_uconst && len(c.Rest) == 0
}

func (t *cTypes) function(e *dwarf.Entry) *btf.FuncProto {
	proto := &btf.FuncProto{Return: t.referredBy(e)}
	for _, child := range t.data.children(e) {
		if child.Tag == dwarf.TagFormalParameter || child.Tag == dwarf.TagUnspecifiedParameters {
			proto.Params = append(proto.Params, btf.FuncParam{Name: nameOf(child), Type: t.referredBy(child)})
		}
	}
	return proto
}
