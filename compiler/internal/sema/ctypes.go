package sema

import (
	"fmt"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/types"
)

func (call *builtinCall) typeArg(i int) btf.Type {
	return call.site.cType(call.constantString(call.arg(i), "a C type's name"), call.arg(i).at)
}

func (call *builtinCall) cast() value {
	if t := call.runTimeType(call.arg(0)); t.Kind != types.String && call.runTimeType(call.arg(1)).Kind == types.String {
		fail(call.at, call.usage(), "the type comes first")
	}
	typ, at := call.typeArg(0), call.at
	from := call.castable(call.arg(1))
	if t := call.runTimeType(from); t.Kind == types.Int && t.CanBeFalsy() {
		if _, toPointer := btf.UnderlyingType(typ).(*btf.Pointer); !toPointer {
			call.intArg(1)
		}
	}
	word, space := call.address(from, "what is cast")
	if scalar, ok := types.ScalarOf(typ); ok {
		if !scalar.Bool {
			word = call.extend(word, 8*scalar.Size, scalar.Signed, at)
		}
		return call.memory.scalarValue(call.word(OpConvert, at, word), typ, space == UserSpace, at)
	}
	if _, isArray := btf.UnderlyingType(typ).(*btf.Array); !isArray {
		fail(call.arg(0).at, fmt.Sprintf(`cast to a pointer: "%s *"`, types.CName(typ)), "cannot cast to %s", types.CName(typ))
	}
	call.requirePresent(from, "read through")
	return call.memory.load(call.memory.pointee(from), typ, at)
}

// castable converts booleans and structs in registers to integers, so that one cast works at all
// the sites of a wildcard, whatever their functions return.
func (call *builtinCall) castable(t term) term {
	typ := call.runTimeType(t)
	switch v, isStruct := t.value.(inRegisters); {
	case isStruct:
		t.value = call.memory.bits(v.place, 0, 8*min(max(call.site.sizeOf(v.typ, t.at), 1), types.WordSize), false, t.at)
	case typ.Kind == types.None && (typ.True || typ.False):
		isTrue := term{call.equal(t, term{knownBool(true), t.at}, t.at), t.at}
		t.value = call.word(OpSelect, t.at, call.node(isTrue), intNode(1), intNode(0))
	case typ.IsEmpty() || typ.Kind == types.String || typ.Kind == types.Float: // Go's slices are of the first kind.
		call.skipResult(t)
	}
	return t
}

func (call *builtinCall) offsetOf(typ btf.Type, path term) int64 {
	offset, err := types.OffsetOf(typ, call.constantString(path, "a field's name"))
	check(path.at, err)
	return offset
}

func (call *builtinCall) containerOf() value {
	typ := call.typeArg(1)
	if pointer, ok := typ.(*btf.Pointer); ok {
		typ = pointer.Target
	}
	offset := call.offsetOf(typ, call.arg(2))
	address, space := call.address(call.arg(0), call.role(0))
	isNull := call.test(OpEqual, call.at, call.word(OpConvert, call.at, address), intNode(0))
	start := call.word(OpSelect, call.at, isNull, intNode(0), call.word(OpSub, call.at, address, intNode(offset)))
	return call.memory.scalarValue(start, &btf.Pointer{Target: typ}, space == UserSpace, call.at)
}

func (call *builtinCall) hasField() value {
	has, err := call.kernel.HasField(call.constantString(call.arg(0), "a C type's name"), call.constantString(call.arg(1), "a field's name"))
	check(call.at, err)
	return knownBool(has)
}

func (call *builtinCall) symbolAddress(symbol term) int64 {
	address, err := call.kernel.SymbolAddress(call.constantString(symbol, "a symbol's name"))
	check(symbol.at, err)
	return int64(address)
}

func (call *builtinCall) kernelVariable() value {
	at, address := call.at, call.symbolAddress(call.arg(0))
	place := cPlace{address: intNode(address)}
	if offsets, perCPU := call.kernel.PerCPUOffsets(uint64(address)); perCPU {
		own := cPlace{address: call.word(OpAdd, at, intNode(int64(offsets)), call.word(OpMul, at, call.word(OpCPU, at), intNode(types.WordSize)))}
		place.address = call.word(OpAdd, at, call.memory.readAligned(own, 0, types.WordSize, at), place.address)
	}
	if len(call.args.terms) > 1 {
		return call.memory.load(place, call.typeArg(1), at)
	}
	typ, err := call.kernel.VariableType(call.constantString(call.arg(0), ""))
	check(at, err)
	return call.memory.load(place, typ, at)
}

func (call *builtinCall) typeSize() value {
	return knownInt(int64(call.site.sizeOf(call.typeArg(0), call.arg(0).at)))
}

func (call *builtinCall) fieldOffset() value {
	return knownInt(call.offsetOf(call.typeArg(0), call.arg(1)))
}

func (call *builtinCall) kernelAddress() value { return knownInt(call.symbolAddress(call.arg(0))) }

func (call *builtinCall) kernelEnum() value {
	n, found, err := call.kernel.Types.Enumerator(call.constantString(call.arg(0), "an enum constant's name"))
	if check(call.at, err); found {
		return knownInt(n)
	}
	return known{}
}
