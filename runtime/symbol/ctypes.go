package symbol

import (
	"debug/dwarf"
	"reflect"
	"slices"
	"sync"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
)

// cTypes turns the types of DWARF into those of BTF, which the compiler reads.
type cTypes struct {
	data  *debugData
	known func(name string) []btf.Type

	mu   sync.Mutex
	made map[dwarf.Offset]btf.Type
}

// of returns the type of a variable.
func (t *cTypes) of(variable *dwarf.Entry) btf.Type {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.referredBy(variable)
}

func (t *cTypes) prototype(function *dwarf.Entry) *btf.FuncProto {
	t.mu.Lock()
	defer t.mu.Unlock()
	proto := &btf.FuncProto{}
	t.fillPrototype(proto, function)
	return proto
}

func (t *cTypes) referredBy(e *dwarf.Entry) btf.Type {
	offset, typed := e.Val(dwarf.AttrType).(dwarf.Offset)
	if !typed {
		return &btf.Void{}
	}
	if t.made[offset] == nil {
		// What is of no kind that C has stays void.
		t.made[offset] = &btf.Void{}
		if e := t.data.entry(offset); e != nil {
			t.convert(e)
		}
	}
	return t.made[offset]
}

// convert records a type before it fills in those that may lead back to it.
func (t *cTypes) convert(e *dwarf.Entry) {
	name, size := nameOf(e), uint32(numberOf(e, dwarf.AttrByteSize))
	record := func(typ btf.Type) { t.made[e.Offset] = typ }
	switch e.Tag {
	case dwarf.TagBaseType:
		record(baseType(name, size, numberOf(e, dwarf.AttrEncoding)))
	case dwarf.TagPointerType:
		pointer := &btf.Pointer{}
		record(pointer)
		pointer.Target = t.referredBy(e)
	case dwarf.TagTypedef:
		alias := &btf.Typedef{Name: name}
		record(alias)
		alias.Type = t.referredBy(e)
	case dwarf.TagConstType:
		qualified := &btf.Const{}
		record(qualified)
		qualified.Type = t.referredBy(e)
	case dwarf.TagVolatileType, dwarf.TagRestrictType, dwarf.TagAtomicType:
		qualified := &btf.Volatile{}
		record(qualified)
		qualified.Type = t.referredBy(e)
	case dwarf.TagArrayType:
		array := target.ArrayOf(nil, 0)
		record(array)
		*array = *t.array(e)
	case dwarf.TagSubroutineType:
		proto := &btf.FuncProto{}
		record(proto)
		t.fillPrototype(proto, e)
	case dwarf.TagEnumerationType:
		record(t.enum(e, name, size))
	case dwarf.TagStructType:
		compound := &btf.Struct{Name: name, Size: size}
		if record(t.standIn(e, compound, btf.FwdStruct)); t.made[e.Offset] == compound {
			compound.Members = t.members(e)
		}
	case dwarf.TagUnionType:
		compound := &btf.Union{Name: name, Size: size}
		if record(t.standIn(e, compound, btf.FwdUnion)); t.made[e.Offset] == compound {
			compound.Members = t.members(e)
		}
	}
}

// standIn returns BTF's own version of a struct or union if it has one, else a
// forward declaration if e is one, else the empty compound.
func (t *cTypes) standIn(e *dwarf.Entry, compound btf.Type, kind btf.FwdKind) btf.Type {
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

// The encodings of base types.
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
	case encodedComplex, encodedFloat:
		return &btf.Float{Name: name, Size: size}
	case encodedSigned, encodedSignedChar:
		return &btf.Int{Name: name, Size: size, Encoding: btf.Signed}
	}
	return &btf.Int{Name: name, Size: size}
}

func (t *cTypes) array(e *dwarf.Entry) *btf.Array {
	element := t.referredBy(e)
	array := target.ArrayOf(element, 0)
	for _, dimension := range slices.Backward(t.data.children(e)) {
		length := numberOf(dimension, dwarf.AttrCount)
		if last, bounded := dimension.Val(dwarf.AttrUpperBound).(int64); bounded {
			length = last + 1
		}
		array = target.ArrayOf(element, uint32(length))
		element = array
	}
	return array
}

func (t *cTypes) enum(e *dwarf.Entry, name string, size uint32) *btf.Enum {
	enum := &btf.Enum{Name: name, Size: size}
	for _, constant := range t.data.children(e) {
		value := numberOf(constant, dwarf.AttrConstValue)
		enum.Signed = enum.Signed || value < 0
		enum.Values = append(enum.Values, btf.EnumValue{Name: nameOf(constant), Value: uint64(value)})
	}
	return enum
}

func (t *cTypes) members(compound *dwarf.Entry) (members []btf.Member) {
	for _, e := range t.data.children(compound) {
		if e.Tag != dwarf.TagMember {
			continue
		}
		bits := numberOf(e, dwarf.AttrBitSize)
		offset := 8*numberOf(e, dwarf.AttrDataMemberLoc) + numberOf(e, dwarf.AttrDataBitOffset)
		// Before version 5, a bitfield's place counts from the top of its storage unit.
		if fromTop, old := e.Val(dwarf.AttrBitOffset).(int64); old {
			offset += 8*numberOf(e, dwarf.AttrByteSize) - fromTop - bits
		}
		members = append(members, btf.Member{Name: nameOf(e), Type: t.referredBy(e), Offset: btf.Bits(offset), BitfieldSize: btf.Bits(bits)})
	}
	return members
}

func (t *cTypes) fillPrototype(proto *btf.FuncProto, function *dwarf.Entry) {
	proto.Return = t.referredBy(function)
	for _, e := range t.data.children(function) {
		if e.Tag == dwarf.TagFormalParameter || e.Tag == dwarf.TagUnspecifiedParameters {
			proto.Params = append(proto.Params, btf.FuncParam{Name: nameOf(e), Type: t.referredBy(e)})
		}
	}
}
