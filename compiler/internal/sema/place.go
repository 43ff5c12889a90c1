package sema

import (
	"fmt"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A cPlace says where C data is. It is at address in space if address is set. Otherwise it is at
// loc, where the site has an argument or a result.
type cPlace struct {
	address *Node // never holds Lua's nil
	space   Space
	op      Op // OpArgument or OpSiteWord
	loc     target.Location

	offset int64
	user   bool // the pointers that it holds are user addresses
}

// inRegisters is a struct, union or array that was passed by value.
type inRegisters struct {
	place cPlace
	typ   btf.Type
}

func (p cPlace) plus(offset int64) cPlace {
	p.offset += offset
	return p
}

// partOf reads a field or an element of a value that was passed in registers. Registers have no
// address, so the index must be a constant.
func (r *reader) partOf(whole inRegisters, key term, at diag.Span) value {
	array, isArray := btf.UnderlyingType(whole.typ).(*btf.Array)
	if !isArray {
		return r.member(whole.place, whole.typ, key, at)
	}
	i := r.constantInt(key, "the index of an array that is passed by value", 0, int64(array.Nelems)-1)
	return r.load(whole.place.plus(int64(i*r.site.sizeOf(array.Type, at))), array.Type, at)
}

func (r *reader) contextWord(offset int64, at diag.Span) *Node {
	return r.add(&Node{Op: OpSiteWord, Type: types.Integer(), At: at, Size: types.WordSize, Loc: target.Context(offset)})
}

// inMemory fills in the address of a place that the site has in memory. An argument that is read at
// the return gets none: its memory is gone by then, and its value comes from what the entry saved.
func (r *reader) inMemory(place cPlace, at diag.Span) cPlace {
	loc := place.loc
	if place.address != nil || loc.Kind != target.Indirect && loc.Kind != target.InThread || r.site.atReturn && place.op == OpArgument {
		return place
	}
	place.space = KernelSpace
	if r.site.Hook.InUserCode() {
		place.space = UserSpace
	}
	place.address = r.add(&Node{Op: OpSiteAddress, Type: types.Integer(), At: at, Loc: loc})
	return place
}

// readAligned reads an aligned integer of size bytes. The offset already includes place.offset.
func (r *reader) readAligned(place cPlace, offset int64, size int, at diag.Span) *Node {
	place = r.inMemory(place, at)
	n := &Node{Op: place.op, Type: types.Integer(), At: at, Size: size, Loc: place.loc}
	switch kind := place.loc.Kind; {
	case place.address != nil:
		n.Op, n.Args, n.Int, n.Space, n.Loc = OpPeek, []*Node{place.address}, offset, place.space, target.Location{}
		r.add(n)
		r.faultOn(r.test(OpFailed, at, n), unreadable(at))
		return n
	case kind == target.Unavailable:
		r.unavailable(place.loc.Reason, at)
	case kind == target.InPieces:
		piece, found := pieceAt(place.loc, offset, size)
		if !found {
			return r.readInParts(place, offset, size, at)
		}
		place.loc = piece.Loc
		return r.readAligned(place, offset-piece.Start, size, at)
	case kind == target.Sum || kind == target.Constant:
		n.Size = types.WordSize
		return r.extend(r.word(OpShiftRight, at, r.add(n), intNode(8*offset)), 8*size, false, at)
	default:
		n.Loc.Offset += offset
	}
	return r.add(n)
}

// pieceAt finds the piece that has all size bytes at offset, if one does.
func pieceAt(loc target.Location, offset int64, size int) (target.Piece, bool) {
	for _, piece := range *loc.Pieces {
		if piece.Start <= offset && offset+int64(size) <= piece.Start+piece.Size && piece.Loc.Kind != target.Unavailable {
			return piece, true
		}
	}
	return target.Piece{}, false
}

func (r *reader) readInParts(place cPlace, offset int64, size int, at diag.Span) *Node {
	if size == 1 {
		r.unavailable("this part of it was optimised away", at)
	}
	half := size / 2
	low, high := r.readAligned(place, offset, half, at), r.readAligned(place, offset+int64(half), half, at)
	return r.word(OpOr, at, low, r.word(OpShiftLeft, at, high, intNode(int64(8*half))))
}

// unavailable refuses a value that cannot be read at this site. Inside try, it causes a fault
// instead.
func (r *reader) unavailable(reason string, at diag.Span) {
	if !r.expectsFaults() {
		fail(at, fmt.Sprintf("try(%s) gives nil there", shortText(at)), "%s cannot be read here: %s", quote(at), reason)
	}
	r.faultIf(term{knownBool(true), at}, true, "")
}
