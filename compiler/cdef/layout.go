package cdef

import (
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A field is a member of a struct or union that has no place yet.
type field struct {
	declarator
	isBitfield bool
	width      int64
}

// A layout places the members of one struct or union, by the rules of the System V ABIs and of
// gcc's extensions to them.
type layout struct {
	isUnion bool
	// pack is the limit on alignment from #pragma pack, or 0.
	pack int64
	// unnamedBitsAlign says that the type of a bitfield without a name counts towards the alignment
	// of the whole. That is so on arm64, and is the only rule in which it differs from x86-64.
	unnamedBitsAlign bool

	members   []btf.Member
	bits      int64 // where the members so far end
	alignment int64
}

// add places a field, whose type has a size and an alignment.
func (l *layout) add(f field, size, natural int64) {
	start, width, alignment := l.bits, 8*size, l.limit(f, natural)
	if l.isUnion {
		start = 0
	}
	switch {
	case !f.isBitfield:
		start = roundUp(start, 8*alignment)
	case f.width == 0:
		// This ends the current unit, however the struct is packed.
		width, alignment = 0, max(natural, f.aligned)
		start = roundUp(start, 8*alignment)
	default:
		width, start = f.width, l.bitfieldStart(f, start, size, natural)
		// For a bitfield, #pragma pack takes the place of the attribute.
		if l.pack > 0 {
			alignment = min(max(natural, f.aligned), l.pack)
		}
	}
	isPadding := f.isBitfield && f.name.text == ""
	if !isPadding || l.unnamedBitsAlign {
		l.alignment = max(l.alignment, alignment)
	}
	if l.bits = max(l.bits, start+width); l.bits > 8*MaxSize {
		failTooLarge(f.name.at)
	}
	if !isPadding {
		l.members = append(l.members, btf.Member{Name: f.name.text, Type: f.typ, Offset: btf.Bits(start), BitfieldSize: btf.Bits(f.width)})
	}
}

// limit returns a field's alignment, after its attributes and #pragma pack.
func (l *layout) limit(f field, natural int64) int64 {
	if f.packed {
		natural = 1
	}
	if l.pack > 0 {
		return min(max(natural, f.aligned), l.pack)
	}
	return max(natural, f.aligned)
}

// bitfieldStart returns the first bit from start on at which a bitfield can go. Unless it is packed,
// it must not touch more aligned units than a whole value of its type does.
func (l *layout) bitfieldStart(f field, start, size, natural int64) int64 {
	if f.aligned > 0 {
		start = roundUp(start, 8*l.limit(f, 1))
	}
	if unit := 8 * natural; !f.packed && l.pack == 0 && roundUp(start%unit+f.width, unit) > 8*size {
		return roundUp(start, unit)
	}
	return start
}

func (l *layout) size() uint32 { return uint32(roundUp(l.bits, 8*l.alignment) / 8) }

func roundUp(n, multiple int64) int64 { return (n + multiple - 1) / multiple * multiple }

func failTooLarge(at diag.Span) { fail(at, "", "a type can take at most %d MiB", MaxSize>>20) }

func (p *parser) sizeOf(typ btf.Type, at diag.Span) int64 {
	size, err := btf.Sizeof(typ)
	if _, isVoid := btf.UnderlyingType(typ).(*btf.Void); isVoid || err != nil {
		fail(at, "", "%s has no size", types.CName(typ))
	}
	return int64(size)
}

// alignmentOf returns the alignment of a type in bytes.
func (p *parser) alignmentOf(typ btf.Type) int64 {
	if alignment, known := p.alignments[typ]; known {
		return alignment
	}
	switch typ := typ.(type) {
	case *btf.Typedef:
		return p.alignmentOf(typ.Type)
	case *btf.Array:
		return p.alignmentOf(typ.Type)
	case *btf.Struct:
		return p.inferAlignment(typ.Members, int64(typ.Size))
	case *btf.Union:
		return p.inferAlignment(typ.Members, int64(typ.Size))
	}
	if bare := btf.QualifiedType(typ); bare != typ {
		return p.alignmentOf(bare)
	}
	size, _ := btf.Sizeof(typ)
	return max(int64(size), 1)
}

// inferAlignment works out the alignment of one of the outer structs, which BTF does not record. If
// its members are not where their own alignment would put them, it must be packed.
func (p *parser) inferAlignment(members []btf.Member, size int64) int64 {
	alignment := int64(1)
	for _, m := range members {
		natural := p.alignmentOf(m.Type)
		if size%natural != 0 || m.BitfieldSize == 0 && int64(m.Offset.Bytes())%natural != 0 {
			return 1
		}
		alignment = max(alignment, natural)
	}
	return alignment
}
