package sema

import (
	"fmt"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/capture"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// DefaultString is how many bytes of a string are read unless told.
const DefaultString = 256

func (c *checker) pointee(pointer term) cPlace {
	address, space := c.address(pointer, "what is read through")
	c.checkReadable(space, pointer.at)
	return cPlace{address: address, space: space, user: space == UserSpace}
}

// checkReadable refuses to read the memory that an exec has replaced.
func (c *checker) checkReadable(space Space, at diag.Span) {
	if space != UserSpace || !c.atReturn {
		return
	}
	if c.readsSite = true; c.site.Hook.IsSyscall() && c.site.Call.Kind == target.Execs {
		c.fail(at, "read it at the entry: span(site, fn, {enter = function(args) return str(args.filename) end}) passes it to fn as saved",
			"an exec's arguments are gone when it returns")
	}
}

// dereference is p.field or p[index], where p is not nil.
func (c *checker) dereference(pointer, key term, at diag.Span) value {
	place, typ := c.pointee(pointer), c.complete(c.runTimeType(pointer).Target)
	_, isName := constantOf[capture.String](key.value)
	switch underlying := btf.UnderlyingType(typ).(type) {
	case *btf.Void:
		c.fail(pointer.at, fmt.Sprintf(`give it a type: cast("struct name *", %s)`, shortText(pointer.at)), "%s is a void *, and cannot be read through", quote(pointer.at))
	case *btf.Fwd:
		c.fail(pointer.at, "its module may not be loaded, or its file may have no debug information", "the fields of %s are not known", types.CName(typ))
	case *btf.Array:
		if !isName {
			return c.element(place, underlying.Type, underlying.Nelems, key, at)
		}
	}
	if isName {
		return c.member(place, typ, key, at)
	}
	return c.element(place, typ, 0, key, at)
}

func (c *checker) member(place cPlace, typ btf.Type, key term, at diag.Span) value {
	name := c.constantString(key, "a field's name")
	m := c.findMember(typ, name, key.at)
	if m.BitfieldSize > 0 {
		scalar, _ := types.ScalarOf(m.Type)
		return c.typedWord(c.bits(place, int64(m.Offset), int(m.BitfieldSize), scalar.Signed, at), m.Type, false, at)
	}
	return c.load(place.plus(int64(m.Offset.Bytes())), m.Type, at)
}

func (c *checker) findMember(typ btf.Type, name string, at diag.Span) btf.Member {
	m, found := types.FindMember(typ, name)
	if !found {
		c.check(at, types.NoMember(typ, name))
	}
	return m
}

// element reads from an array, whose length is not known if it is 0.
func (c *checker) element(place cPlace, typ btf.Type, length uint32, key term, at diag.Span) value {
	size := int64(c.sizeOf(typ, at))
	index := c.integer(key, "the index of a C array")
	if i, isConstant := constantOf[capture.Int](key.value); isConstant && length > 0 && uint64(i) >= uint64(length) && c.catch == nil && c.unrolled == 1 {
		c.fail(key.at, "C arrays index from 0", "index %d is outside an array of %d", i, length)
	}
	if length > 0 {
		c.faultIf(term{c.test(OpUnsignedLess, at, index, intNode(int64(length))), at}, false, outOfRange)
	}
	place.address = c.word(OpAdd, at, place.address, c.word(OpMul, at, index, intNode(size)))
	return c.load(place, typ, at)
}

func (c *checker) sizeOf(typ btf.Type, at diag.Span) int {
	size, err := btf.Sizeof(c.complete(typ))
	if _, isVoid := btf.UnderlyingType(typ).(*btf.Void); isVoid || err != nil {
		c.fail(at, "", "%s has no size", types.CName(typ))
	}
	return size
}

// load gives the value of C data. That of a struct or an array is a pointer to it.
func (c *checker) load(place cPlace, typ btf.Type, at diag.Span) value {
	place = c.inMemory(place, at)
	if scalar, ok := types.ScalarOf(typ); ok {
		return c.typedWord(c.bits(place, 0, 8*scalar.Size, scalar.Signed, at), typ, place.user, at)
	}
	switch underlying := btf.UnderlyingType(typ).(type) {
	case *btf.Struct, *btf.Union:
		if v := c.goValue(place, typ, at); v != nil {
			return v
		}
		if place.address == nil {
			return inRegisters{place, typ}
		}
	case *btf.Array:
		if place.address == nil {
			return inRegisters{place, typ}
		}
		if class := types.ByteClassOf(underlying.Type); class == types.Chars || class == types.Bytes && underlying.Nelems > 0 {
			return c.byteArray(place, class, int(underlying.Nelems), at)
		}
	default:
		return unusable{problem: fmt.Sprintf("a probe cannot read a value of type %s", types.CName(typ))}
	}
	return c.apply(OpConvert, types.Type{Kind: types.Pointer, Target: typ, User: place.space == UserSpace}, at, c.addressOf(place, at))
}

func (c *checker) addressOf(place cPlace, at diag.Span) *Node {
	return c.word(OpAdd, at, place.address, intNode(place.offset))
}

func (c *checker) byteArray(place cPlace, class types.ByteClass, length int, at diag.Span) *Node {
	n := &Node{Op: OpReadChars, At: at, Args: []*Node{c.addressOf(place, at)}, Space: place.space}
	switch {
	case class == types.Chars && (length == 0 || length > types.MaxString):
		n.Op, length = OpReadString, DefaultString
	case length > types.MaxString:
		c.fail(at, `read part of it, with buf(cast("long", p) + offsetof(T, field), n)`, "an array of %d bytes is past the limit of %d for a string", length, types.MaxString)
	case class == types.Bytes:
		n.Op = OpReadArray
	}
	n.Type = types.Text(length).OrNil()
	c.faultIf(term{c.add(n), at}, false, unreadable(at))
	return n
}

const outOfRange = "the index was out of range"

func unreadable(at diag.Span) string { return quote(at) + " could not be read" }

// typedWord gives a word, already extended, the Lua type of a C scalar.
func (c *checker) typedWord(word *Node, typ btf.Type, user bool, at diag.Span) *Node {
	if pointer, ok := btf.UnderlyingType(typ).(*btf.Pointer); ok {
		tag, isTagged := pointer.Target.(*btf.TypeTag)
		user = user || isTagged && tag.Value == "user"
		return c.apply(OpConvert, types.Type{Kind: types.Pointer, Nil: true, Target: pointer.Target, User: user}, at, word)
	}
	if scalar, _ := types.ScalarOf(typ); scalar.Bool {
		return c.test(OpNot, at, c.test(OpEqual, at, word, intNode(0)))
	}
	return word
}

// bits reads width bits, at an offset in bits from a place.
func (c *checker) bits(place cPlace, offset int64, width int, signed bool, at diag.Span) *Node {
	offset += 8 * place.offset
	word := c.alignedBits(place, offset, width, at)
	if word == nil {
		// A packed struct's field may lie across any boundary.
		word = c.word(OpShiftRight, at, c.unit(place, offset/8, 1, at), intNode(offset%8))
		for got := 8 - offset%8; got < int64(width); got += 8 {
			word = c.word(OpOr, at, word, c.word(OpShiftLeft, at, c.unit(place, (offset+got)/8, 1, at), intNode(got)))
		}
	}
	return c.extend(word, width, signed, at)
}

func (c *checker) alignedBits(place cPlace, offset int64, width int, at diag.Span) *Node {
	for size := int64(1); size <= types.WordSize; size *= 2 {
		if skipped := offset % (8 * size); skipped+int64(width) <= 8*size {
			return c.word(OpShiftRight, at, c.unit(place, (offset-skipped)/8, int(size), at), intNode(skipped))
		}
	}
	return nil
}

func (c *checker) extend(word *Node, width int, signed bool, at diag.Span) *Node {
	if signed {
		return c.add(&Node{Op: OpSignExtend, Type: types.Integer(), At: at, Args: []*Node{word}, Size: width})
	}
	return c.word(OpAnd, at, word, intNode(int64(^uint64(0)>>(64-width))))
}
