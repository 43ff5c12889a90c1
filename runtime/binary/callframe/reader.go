package callframe

import "gtr/runtime/internal/scan"

// A reader is a cursor that knows the address of its position, which pc-relative pointers
// need.
type reader struct {
	scan.Cursor
	end uint64
}

func readerAt(data []byte, address uint64) reader {
	return reader{scan.Cursor{Rest: data}, address + uint64(len(data))}
}

func (r *reader) address() uint64 { return r.end - uint64(len(r.Rest)) }

// part consumes size bytes, and returns a reader of just those.
func (r *reader) part(size uint64) reader {
	address := r.address()
	part := readerAt(r.Take(size), address)
	part.Overrun = r.Overrun
	return part
}

// The parts of a pointer's encoding (DW_EH_PE_...).
const (
	formatMask   = 0x0f
	signedFormat = 0x08
	pcRelative   = 0x10
)

// pointer reads an address that is absolute, or relative to where it is stored.
// Any other encoding counts as an overrun.
func (r *reader) pointer(encoding byte) uint64 {
	var origin uint64
	switch encoding &^ formatMask {
	case 0:
	case pcRelative:
		origin = r.address()
	default:
		r.Overrun = true
	}
	isSigned := encoding&signedFormat != 0
	switch format := encoding & formatMask &^ signedFormat; {
	case format == 0:
		return origin + r.Fixed(8)
	case format == 1 && isSigned:
		return origin + uint64(r.SignedLEB())
	case format == 1:
		return origin + r.LEB()
	case format > 4:
		r.Overrun = true
		return 0
	case isSigned:
		return origin + uint64(scan.SignExtend(r.Fixed(1<<(format-1)), 4<<format))
	default:
		return origin + r.Fixed(1<<(format-1))
	}
}
