package unwind

// A reader takes numbers from untrusted bytes. Once it has failed, all are 0.
type reader struct {
	data   []byte
	base   uint64 // the address of data[0]
	failed bool
}

func (r *reader) take(size uint64) []byte {
	if size > uint64(len(r.data)) {
		r.data, r.failed = nil, true
		return nil
	}
	taken := r.data[:size]
	r.data, r.base = r.data[size:], r.base+size
	return taken
}

// part takes bytes, and returns a reader of them.
func (r *reader) part(size uint64) reader {
	base := r.base
	data := r.take(size)
	return reader{data, base, r.failed}
}

func (r *reader) fixed(size uint64) (n uint64) {
	for i, b := range r.take(size) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

func (r *reader) leb() (n uint64, width int) {
	for more := true; more; width += 7 {
		b := r.fixed(1)
		n, more = n|b&0x7f<<width, b&0x80 != 0
	}
	return n, min(width, 64)
}

func (r *reader) unsigned() uint64 {
	n, _ := r.leb()
	return n
}

func (r *reader) signed() int64 { return extend(r.leb()) }

func extend(n uint64, width int) int64 { return int64(n) << (64 - width) >> (64 - width) }

// The parts of a pointer's encoding (DW_EH_PE_...).
const (
	formatMask   = 0x0f
	signedFormat = 0x08
	pcRelative   = 0x10
)

// pointer reads an address that is absolute, or relative to where it is stored.
func (r *reader) pointer(encoding byte) uint64 {
	var origin uint64
	switch encoding &^ formatMask {
	case 0:
	case pcRelative:
		origin = r.base
	default:
		r.failed = true
	}
	var n uint64
	var width int
	switch format := encoding & formatMask &^ signedFormat; format {
	case 0:
		n, width = r.fixed(8), 64
	case 1:
		n, width = r.leb()
	case 2, 3, 4:
		n, width = r.fixed(1<<(format-1)), 4<<format
	default:
		r.failed = true
		return 0
	}
	if encoding&signedFormat != 0 {
		n = uint64(extend(n, width))
	}
	return origin + n
}
