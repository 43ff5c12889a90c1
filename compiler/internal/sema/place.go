package sema

import (
	"fmt"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A cPlace is where C data is: in memory, or else where the site has it.
type cPlace struct {
	address *Node // not nil at run time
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

// partOf reads a field or an element. Registers have no address to index at run time.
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

// inMemory gives a place its address, if it has one. An argument that is read at
// the return has none: its memory is gone, and the entry kept its value.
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

// unit reads an aligned integer. The offset includes the place's own.
func (r *reader) unit(place cPlace, offset int64, size int, at diag.Span) *Node {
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
			return r.unitInParts(place, offset, size, at)
		}
		place.loc = piece.Loc
		return r.unit(place, offset-piece.Start, size, at)
	case kind == target.Sum || kind == target.Constant:
		n.Size = types.WordSize
		return r.extend(r.word(OpShiftRight, at, r.add(n), intNode(8*offset)), 8*size, false, at)
	default:
		n.Loc.Offset += offset
	}
	return r.add(n)
}

// pieceAt finds the one piece that has all of some bytes.
func pieceAt(loc target.Location, offset int64, size int) (target.Piece, bool) {
	for _, piece := range *loc.Pieces {
		if piece.Start <= offset && offset+int64(size) <= piece.Start+piece.Size && piece.Loc.Kind != target.Unavailable {
			return piece, true
		}
	}
	return target.Piece{}, false
}

func (r *reader) unitInParts(place cPlace, offset int64, size int, at diag.Span) *Node {
	if size == 1 {
		r.unavailable("this part of it was optimised away", at)
	}
	half := size / 2
	low, high := r.unit(place, offset, half, at), r.unit(place, offset+int64(half), half, at)
	return r.word(OpOr, at, low, r.word(OpShiftLeft, at, high, intNode(int64(8*half))))
}

// unavailable refuses a value that the site does not have, unless under try.
func (r *reader) unavailable(reason string, at diag.Span) {
	if r.catch == nil {
		fail(at, fmt.Sprintf("try(%s) gives nil there", shortText(at)), "%s cannot be read here: %s", quote(at), reason)
	}
	r.faultIf(term{knownBool(true), at}, true, "")
}
