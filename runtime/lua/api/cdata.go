package api

import (
	"bytes"
	"fmt"
	"maps"
	"weak"

	"github.com/cilium/ebpf/btf"
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/runtime/linux/kernelmemory"
	"gtr/runtime/lua/vm"
	"gtr/runtime/value"
)

// A cPointer is an address in the kernel with a C type, as host code has it. It follows the same
// rules as a pointer in a probe. NULL is nil.
type cPointer struct {
	address uint64
	target  btf.Type
}

func (p cPointer) captured() capture.Value { return capture.Pointer(p.address) }

// Pointer lets string.format take the address.
func (p cPointer) Pointer() vm.Pointer { return vm.Pointer(p.address) }

func (p cPointer) typeName() string { return types.CName(&btf.Pointer{Target: p.target}) }

// A kernelReader reads the live kernel for host code.
type kernelReader struct {
	*Tracer
	// open loads the reader when it is first needed, or says why this run cannot have one.
	open  func() (*kernelmemory.Reader, error)
	class *lua.LTable
	// pointers makes equal pointers one object, so that they are one key in a table.
	pointers map[pointerIdentity]weak.Pointer[lua.LUserData]
	pruneAt  int
}

type pointerIdentity struct {
	address  uint64
	typeName string
}

func (k *kernelReader) memory(L *lua.LState) *kernelmemory.Reader {
	reader, err := k.open()
	check(L, err)
	return reader
}

func (k *kernelReader) read(L *lua.LState, address uint64, size int) []byte {
	data := make([]byte, size)
	if !k.memory(L).Read(data, address) {
		failToRead(L, address)
	}
	return data
}

func failToRead(L *lua.LState, address uint64) {
	fail(L, callError("cannot read the kernel's memory at %#x", address).
		WithHint("host code reads only the kernel, and takes no lock, so what was there may have been freed; pcall catches this error"))
}

func (k *kernelReader) readWord(L *lua.LState, address uint64) uint64 {
	return uint64(value.Bits(k.read(L, address, types.WordSize), 0, 8*types.WordSize, false))
}

func (k *kernelReader) pointer(address uint64, target btf.Type) lua.LValue {
	if address == 0 {
		return lua.LNil
	}
	p := cPointer{address, target}
	identity := pointerIdentity{address, types.CName(btf.UnderlyingType(target))}
	if earlier := k.pointers[identity].Value(); earlier != nil {
		return earlier
	}
	if len(k.pointers) >= k.pruneAt {
		maps.DeleteFunc(k.pointers, func(_ pointerIdentity, made weak.Pointer[lua.LUserData]) bool { return made.Value() == nil })
		k.pruneAt = 2*len(k.pointers) + 1024
	}
	made := newObject(p, k.class)
	k.pointers[identity] = weak.Make(made)
	return made
}

// scalar converts an integer to the Lua value of a C type: a pointer, a boolean or an integer.
func (k *kernelReader) scalar(n int64, typ btf.Type) lua.LValue {
	if pointer, ok := btf.UnderlyingType(typ).(*btf.Pointer); ok {
		return k.pointer(uint64(n), pointer.Target)
	}
	if scalar, _ := types.ScalarOf(typ); scalar.Bool {
		return lua.LBool(n != 0)
	}
	return vm.Int(n)
}

// load reads C data of a type. For a struct or an array it gives a pointer, and reads nothing.
func (k *kernelReader) load(L *lua.LState, address uint64, typ btf.Type) lua.LValue {
	size, _ := btf.Sizeof(typ)
	if scalar, ok := types.ScalarOf(typ); ok {
		return k.scalar(value.Bits(k.read(L, address, size), 0, 8*size, scalar.Signed), typ)
	}
	if types.IsFloat(typ) {
		return k.thaw(value.FloatOf(k.read(L, address, size)))
	}
	switch underlying := btf.UnderlyingType(typ).(type) {
	case *btf.Struct, *btf.Union:
	case *btf.Array:
		switch class := types.ByteClassOf(underlying.Type); {
		case class == types.Chars && size == 0:
			return k.text(L, address, types.CopiedText)
		case class == types.Chars && size <= types.MaxHostCopy:
			text, _, _ := bytes.Cut(k.read(L, address, size), []byte{0})
			return lua.LString(text)
		case class == types.Bytes && size > 0 && size <= types.MaxHostCopy:
			return lua.LString(k.read(L, address, size))
		}
	default:
		fail(L, callError("cannot read a value of type %s", types.CName(typ)))
	}
	return k.pointer(address, typ)
}

func (k *kernelReader) text(L *lua.LState, address uint64, most int) lua.LValue {
	text, ok := k.memory(L).Text(address, most+1)
	if !ok {
		return lua.LNil
	}
	return truncated(text, most)
}

func truncated(data []byte, most int) lua.LString {
	if len(data) > most {
		return lua.LString(data[:most]) + "..."
	}
	return lua.LString(data)
}

func (k *kernelReader) member(L *lua.LState, p cPointer, m btf.Member) lua.LValue {
	address := p.address + uint64(m.Offset.Bytes())
	if m.BitfieldSize == 0 {
		return k.load(L, address, m.Type)
	}
	scalar, _ := types.ScalarOf(m.Type)
	skipped, width := int(m.Offset%8), min(int(m.BitfieldSize), 8*types.WordSize)
	return k.scalar(value.Bits(k.read(L, address, (skipped+width+7)/8), skipped, width, scalar.Signed), m.Type)
}

// index implements p.field and p[i].
func (k *kernelReader) index(L *lua.LState) int {
	p := checkSelf[cPointer](L, "C pointer")
	typ := k.complete(p.target)
	switch btf.UnderlyingType(typ).(type) {
	case *btf.Void, *btf.Fwd, *btf.FuncProto:
		fail(L, callError("a %s cannot be read through", p.typeName()).WithHint(`give it a type: cast("struct name *", p)`))
	}
	if name, isName := L.Get(2).(lua.LString); isName {
		m, found := types.FindMember(typ, string(name))
		if !found {
			fail(L, types.NoMember(typ, string(name)))
		}
		return push(L, k.member(L, p, m))
	}
	i := vm.CheckInt(L, 2)
	if array, isArray := btf.UnderlyingType(typ).(*btf.Array); isArray {
		if typ = array.Type; array.Nelems > 0 && uint64(i) >= uint64(array.Nelems) {
			fail(L, callError("index %d is outside an array of %d", i, array.Nelems).WithHint("C arrays index from 0"))
		}
	}
	size, _ := btf.Sizeof(typ)
	return push(L, k.load(L, p.address+uint64(i*int64(size)), typ))
}

// moved implements p + n and p - n. As in a probe, the pointer must be to bytes.
func (k *kernelReader) moved(direction int64) lua.LGFunction {
	return func(L *lua.LState) int {
		p := checkSelf[cPointer](L, "C pointer")
		if _, isVoid := btf.UnderlyingType(p.target).(*btf.Void); !isVoid && types.ByteClassOf(p.target) == types.NotBytes {
			fail(L, callError("cannot add to a %s", p.typeName()).WithHint(`index it, as in p[1], or take its address with cast("long", p)`))
		}
		return push(L, k.pointer(p.address+uint64(direction*vm.CheckInt(L, 2)), p.target))
	}
}

func (k *kernelReader) pointerClass() *lua.LTable {
	const name = "C pointer"
	return k.newClass(name, functions{
		"__index": k.index, "__add": k.moved(1), "__sub": k.moved(-1), "__concat": concatAsText,
		"__newindex": func(L *lua.LState) int { return fail(L, callError("gtr never writes to the kernel's memory")) },
		"__tostring": func(L *lua.LState) int {
			return push(L, lua.LString(fmt.Sprintf("%#x", checkSelf[cPointer](L, name).address)))
		},
		"__eq": func(L *lua.LState) int { return push(L, lua.LBool(k.freeze(L.Get(1)) == k.freeze(L.Get(2)))) },
		"__len": func(L *lua.LState) int {
			p := checkSelf[cPointer](L, name)
			array, isArray := btf.UnderlyingType(p.target).(*btf.Array)
			if !isArray || array.Nelems == 0 {
				return fail(L, callError("a %s has no length", p.typeName()))
			}
			return push(L, vm.Int(int64(array.Nelems)))
		},
	})
}

// pointee returns the type whose fields follow a value of type typ: that of the struct itself, or of
// the one that a pointer or an array leads to.
func (t *Tracer) pointee(typ btf.Type) btf.Type {
	switch under := btf.UnderlyingType(typ).(type) {
	case *btf.Pointer:
		return t.pointee(under.Target)
	case *btf.Array:
		return t.pointee(under.Type)
	}
	return t.complete(typ)
}
