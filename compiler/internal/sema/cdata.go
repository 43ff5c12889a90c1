package sema

import (
	"fmt"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/builtin"
	"gtr/compiler/capture"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A reader builds the code that reads C data: the site's arguments, and the memory that
// pointers lead to. It turns each C value into the Lua value that a script sees.
type reader struct{ *builder }

// pointee returns the place that a pointer points to.
func (r *reader) pointee(pointer term) cPlace {
	address, space := r.address(pointer, "what is read through")
	r.site.checkReadable(space, pointer.at)
	return cPlace{address: address, space: space, user: space == UserSpace}
}

// dereference evaluates p.field or p[index], where p is known not to be nil.
func (r *reader) dereference(pointer, key term, at diag.Span) value {
	place, typ := r.pointee(pointer), r.site.complete(r.runTimeType(pointer).Target)
	_, isName := constantOf[capture.String](key.value)
	switch underlying := btf.UnderlyingType(typ).(type) {
	case *btf.Void:
		fail(pointer.at, fmt.Sprintf(`give it a type: cast("struct name *", %s)`, shortText(pointer.at)), "%s is a void *, and cannot be read through", quote(pointer.at))
	case *btf.Fwd:
		fail(pointer.at, "its module may not be loaded, or its file may have no debug information", "the fields of %s are not known", types.CName(typ))
	case *btf.Array:
		if !isName {
			return r.element(place, underlying.Type, underlying.Nelems, key, at)
		}
	}
	if isName {
		return r.member(place, typ, key, at)
	}
	return r.element(place, typ, 0, key, at)
}

func (r *reader) member(place cPlace, typ btf.Type, key term, at diag.Span) value {
	name := r.constantString(key, "a field's name")
	m := findMember(typ, name, key.at)
	if m.BitfieldSize > 0 {
		scalar, _ := types.ScalarOf(m.Type)
		return r.scalarValue(r.bits(place, int64(m.Offset), int(m.BitfieldSize), scalar.Signed, at), m.Type, false, at)
	}
	return r.load(place.plus(int64(m.Offset.Bytes())), m.Type, at)
}

func findMember(typ btf.Type, name string, at diag.Span) btf.Member {
	m, found := types.FindMember(typ, name)
	if !found {
		check(at, types.NoMember(typ, name))
	}
	return m
}

// element reads an element of an array. A length of 0 means that the length is not known, and the
// index is then not checked.
func (r *reader) element(place cPlace, typ btf.Type, length uint32, key term, at diag.Span) value {
	size := int64(r.site.sizeOf(typ, at))
	index := r.integer(key, "the index of a C array")
	if i, isConstant := constantOf[capture.Int](key.value); isConstant && length > 0 && uint64(i) >= uint64(length) && !r.expectsFaults() && r.unrolled == 1 {
		fail(key.at, "C arrays index from 0", "index %d is outside an array of %d", i, length)
	}
	if length > 0 {
		r.faultIf(term{r.test(OpUnsignedLess, at, index, intNode(int64(length))), at}, false, outOfRange)
	}
	place.address = r.word(OpAdd, at, place.address, r.word(OpMul, at, index, intNode(size)))
	return r.load(place, typ, at)
}

// load reads C data of a type. For a struct or an array in memory it gives a pointer, and reads
// nothing.
func (r *reader) load(place cPlace, typ btf.Type, at diag.Span) value {
	place = r.inMemory(place, at)
	if scalar, ok := types.ScalarOf(typ); ok {
		return r.scalarValue(r.bits(place, 0, 8*scalar.Size, scalar.Signed, at), typ, place.user, at)
	}
	switch underlying := btf.UnderlyingType(typ).(type) {
	case *btf.Struct, *btf.Union:
		if v := r.goValue(place, typ, at); v != nil {
			return v
		}
		if place.address == nil {
			return inRegisters{place, typ}
		}
	case *btf.Float:
		if !types.IsFloat(typ) {
			return unreadableType(typ)
		}
		if place.address == nil && place.loc.Kind == target.InPieces {
			// This is no failure yet, so that print(args) can still show the rest of the struct.
			if _, found := pieceAt(place.loc, place.offset, 1); !found {
				return unusable{problem: "a probe cannot read a float that is passed in a floating-point register"}
			}
		}
		return r.floatValue(place, int(underlying.Size), at)
	case *btf.Array:
		if place.address == nil {
			return inRegisters{place, typ}
		}
		if class := types.ByteClassOf(underlying.Type); class == types.Chars || class == types.Bytes && underlying.Nelems > 0 {
			return r.byteArray(place, class, int(underlying.Nelems), at)
		}
	default:
		return unreadableType(typ)
	}
	return r.apply(OpConvert, types.Type{Kind: types.Pointer, Target: typ, User: place.space == UserSpace}, at, r.addressOf(place, at))
}

func unreadableType(typ btf.Type) unusable {
	return unusable{problem: fmt.Sprintf("a probe cannot read a value of type %s", types.CName(typ))}
}

func (r *reader) addressOf(place cPlace, at diag.Span) *Node {
	return r.word(OpAdd, at, place.address, intNode(place.offset))
}

func (r *reader) byteArray(place cPlace, class types.ByteClass, length int, at diag.Span) *Node {
	n := &Node{Op: OpReadChars, At: at, Args: []*Node{r.addressOf(place, at)}, Space: place.space}
	switch {
	case class == types.Chars && (length == 0 || length > types.MaxString):
		n.Op, length = OpReadString, builtin.DefaultString
	case length > types.MaxString:
		fail(at, `read part of it, with buf(cast("long", p) + offsetof(T, field), n)`, "an array of %d bytes is past the limit of %d for a string", length, types.MaxString)
	case class == types.Bytes:
		n.Op = OpReadArray
	}
	n.Type = types.Text(length).OrNil()
	r.faultIf(term{r.add(n), at}, false, unreadable(at))
	return n
}

const outOfRange = "the index was out of range"

func unreadable(at diag.Span) string { return quote(at) + " could not be read" }

// scalarValue converts an integer that was read as a C scalar, and is already extended to 64 bits, to
// the Lua value of that scalar: a pointer, a boolean or an integer.
func (r *reader) scalarValue(word *Node, typ btf.Type, user bool, at diag.Span) *Node {
	if pointer, ok := btf.UnderlyingType(typ).(*btf.Pointer); ok {
		tag, isTagged := pointer.Target.(*btf.TypeTag)
		user = user || isTagged && tag.Value == "user"
		return r.apply(OpConvert, types.Type{Kind: types.Pointer, Nil: true, Target: pointer.Target, User: user}, at, word)
	}
	if scalar, _ := types.ScalarOf(typ); scalar.Bool {
		return r.test(OpNot, at, r.test(OpEqual, at, word, intNode(0)))
	}
	word.display = func() *types.Display { return displayOfType(typ) }
	return word
}

// bits reads width bits, at an offset in bits from a place.
func (r *reader) bits(place cPlace, offset int64, width int, signed bool, at diag.Span) *Node {
	offset += 8 * place.offset
	word := r.alignedBits(place, offset, width, at)
	if word == nil {
		// A packed struct's field may lie across any boundary.
		word = r.word(OpShiftRight, at, r.readAligned(place, offset/8, 1, at), intNode(offset%8))
		for got := 8 - offset%8; got < int64(width); got += 8 {
			word = r.word(OpOr, at, word, r.word(OpShiftLeft, at, r.readAligned(place, (offset+got)/8, 1, at), intNode(got)))
		}
	}
	return r.extend(word, width, signed, at)
}

// alignedBits reads the smallest aligned integer that holds all the bits, and shifts them down. It
// returns nil if there is none.
func (r *reader) alignedBits(place cPlace, offset int64, width int, at diag.Span) *Node {
	for size := int64(1); size <= types.WordSize; size *= 2 {
		if skipped := offset % (8 * size); skipped+int64(width) <= 8*size {
			return r.word(OpShiftRight, at, r.readAligned(place, (offset-skipped)/8, int(size), at), intNode(skipped))
		}
	}
	return nil
}
