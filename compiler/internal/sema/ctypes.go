package sema

import (
	"cmp"
	"fmt"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A cTypeCache spares each site and each round the parsing of type names.
type cTypeCache map[cTypeName]btf.Type

type cTypeName struct {
	in   target.Types
	name string
}

func (c *checker) cType(name string, at diag.Span) btf.Type {
	typ, err := c.findType(name)
	c.check(at, err)
	return typ
}

// findType looks in the traced program first, and reports its near misses.
func (c *checker) findType(name string) (typ btf.Type, first error) {
	for _, in := range c.typeSources() {
		key, err := cTypeName{in, name}, error(nil)
		if c.cTypes[key] == nil {
			c.cTypes[key], err = target.ParseType(in, name)
		}
		if err == nil {
			return c.cTypes[key], nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func (c *checker) typeSources() []target.Types {
	c.readsSite = true
	if c.site.Types == nil {
		return []target.Types{c.kernel.Types}
	}
	return []target.Types{c.site.Types, c.kernel.Types}
}

// kernelPointer returns the type of a pointer, never nil, to one of the kernel's types.
func (c *checker) kernelPointer(name string, at diag.Span) types.Type {
	typ, err := target.ParseType(c.kernel.Types, name)
	c.check(at, err)
	return types.Type{Kind: types.Pointer, Target: typ}
}

// complete returns the definition of a struct that is only declared, if there is one.
func (c *checker) complete(typ btf.Type) btf.Type {
	forward, ok := btf.UnderlyingType(typ).(*btf.Fwd)
	if !ok {
		return typ
	}
	candidates, _ := c.typeSources()[0].Named(forward.Name) // without them it stays incomplete
	for _, candidate := range candidates {
		if types.CName(candidate) == types.CName(forward) && len(types.Members(candidate)) > 0 {
			return candidate
		}
	}
	return typ
}

func (call *builtinCall) typeArg(i int) btf.Type {
	return call.cType(call.constantString(call.arg(i), "a C type's name"), call.arg(i).at)
}

// typeBuiltin is the builtins that take the names of C types and variables.
func (c *checker) typeBuiltin(call *builtinCall) value {
	switch call.name {
	case "cast":
		return c.cast(call)
	case "sizeof":
		return knownInt(int64(c.sizeOf(call.typeArg(0), call.arg(0).at)))
	case "offsetof":
		return knownInt(c.offsetOf(call.typeArg(0), call.arg(1)))
	case "container_of":
		return c.containerOf(call)
	case "kaddr":
		return knownInt(c.symbolAddress(call.arg(0)))
	case "kvar":
		return c.kernelVariable(call)
	case "kernel.has_field":
		return c.hasField(call)
	case "kernel.enum":
		n, found, err := c.kernel.Types.Enumerator(c.constantString(call.arg(0), "an enum constant's name"))
		if c.check(call.at, err); found {
			return knownInt(n)
		}
		return known{}
	}
	return nil
}

func (c *checker) cast(call *builtinCall) value {
	if t := c.runTimeType(call.arg(0)); t.Kind != types.String && c.runTimeType(call.arg(1)).Kind == types.String {
		c.fail(call.at, call.usage(), "the type comes first")
	}
	typ, at := call.typeArg(0), call.at
	from := c.castable(call.arg(1))
	if t := c.runTimeType(from); t.Kind == types.Int && t.CanBeFalsy() {
		if _, toPointer := btf.UnderlyingType(typ).(*btf.Pointer); !toPointer {
			call.intArg(1)
		}
	}
	word, space := c.address(from, "what is cast")
	if scalar, ok := types.ScalarOf(typ); ok {
		if !scalar.Bool {
			word = c.extend(word, 8*scalar.Size, scalar.Signed, at)
		}
		return c.typedWord(c.word(OpConvert, at, word), typ, space == UserSpace, at)
	}
	if _, isArray := btf.UnderlyingType(typ).(*btf.Array); !isArray {
		c.fail(call.arg(0).at, fmt.Sprintf(`cast to a pointer: "%s *"`, types.CName(typ)), "cannot cast to %s", types.CName(typ))
	}
	c.present(from, "read through")
	return c.load(c.pointee(from), typ, at)
}

// castable turns the other things that C functions take and return into integers, so
// that one cast serves all the sites of a wildcard.
func (c *checker) castable(t term) term {
	typ := c.runTimeType(t)
	switch v, isStruct := t.value.(inRegisters); {
	case isStruct:
		t.value = c.bits(v.place, 0, 8*min(max(c.sizeOf(v.typ, t.at), 1), types.WordSize), false, t.at)
	case typ.Kind == types.None && (typ.True || typ.False):
		isTrue := term{c.equal(t, term{knownBool(true), t.at}, t.at), t.at}
		t.value = c.word(OpSelect, t.at, c.node(isTrue), intNode(1), intNode(0))
	case typ.IsEmpty() || typ.Kind == types.String: // Go's slices and strings
		c.skipResult(t)
	}
	return t
}

func (c *checker) offsetOf(typ btf.Type, path term) int64 {
	offset, err := types.OffsetOf(typ, c.constantString(path, "a field's name"))
	c.check(path.at, err)
	return offset
}

func (c *checker) containerOf(call *builtinCall) value {
	typ := call.typeArg(1)
	if pointer, ok := typ.(*btf.Pointer); ok {
		typ = pointer.Target
	}
	offset := c.offsetOf(typ, call.arg(2))
	address, space := c.address(call.arg(0), call.role(0))
	isNull := c.test(OpEqual, call.at, c.word(OpConvert, call.at, address), intNode(0))
	start := c.word(OpSelect, call.at, isNull, intNode(0), c.word(OpSub, call.at, address, intNode(offset)))
	return c.typedWord(start, &btf.Pointer{Target: typ}, space == UserSpace, call.at)
}

func (c *checker) hasField(call *builtinCall) value {
	has, err := c.kernel.HasField(c.constantString(call.arg(0), "a C type's name"), c.constantString(call.arg(1), "a field's name"))
	c.check(call.at, err)
	return knownBool(has)
}

func (c *checker) symbolAddress(symbol term) int64 {
	name := c.constantString(symbol, "a symbol's name")
	address, found, err := c.kernel.Symbols.Address(name)
	if c.check(symbol.at, err); !found {
		c.fail(symbol.at, diag.DidYouMean(name, c.kernel.Symbols.Names()), "the kernel has no symbol '%s'", name)
	}
	return int64(address)
}

func (c *checker) kernelVariable(call *builtinCall) value {
	at, address := call.at, c.symbolAddress(call.arg(0))
	place := cPlace{address: intNode(address)}
	if offsets, perCPU := c.perCPUOffsets(uint64(address)); perCPU {
		own := cPlace{address: c.word(OpAdd, at, intNode(offsets), c.word(OpMul, at, c.word(OpCPU, at), intNode(types.WordSize)))}
		place.address = c.word(OpAdd, at, c.unit(own, 0, types.WordSize, at), place.address)
	}
	if len(call.args.terms) > 1 {
		return c.load(place, call.typeArg(1), at)
	}
	name := c.constantString(call.arg(0), "")
	candidates, err := c.kernel.Types.Named(name)
	c.check(at, err)
	for _, candidate := range candidates {
		if variable, ok := candidate.(*btf.Var); ok {
			return c.load(place, variable.Type, at)
		}
	}
	c.fail(at, fmt.Sprintf(`give its type, as in kvar("%s", "unsigned long")`, name), "the kernel's BTF does not have the type of '%s'", name)
	return nil
}

// perCPUOffsets returns the address of the array that leads to each CPU's copy,
// if a variable has one for each.
func (c *checker) perCPUOffsets(variable uint64) (offsets int64, perCPU bool) {
	var addresses [3]uint64
	for i, name := range []string{"__per_cpu_start", "__per_cpu_end", "__per_cpu_offset"} {
		address, found, err := c.kernel.Symbols.Address(name)
		if addresses[i] = address; !found || err != nil {
			return 0, false
		}
	}
	return int64(addresses[2]), addresses[0] <= variable && variable < addresses[1]
}
