package callframe

import (
	"cmp"
	"slices"
	"sort"

	"gtr/runtime/binary/internal/guard"
)

// An Index holds the function descriptions of one or more sections, sorted by address. The
// zero Index is empty.
type Index []FDE

// With returns the index with the descriptions of a section added.
func (frames Index) With(section Section) Index {
	defer guard.Recover(nil)()
	for f := range section.FDEs() {
		// The linker moves the descriptions of the code that it discards to address 0.
		if f.Start != 0 && f.Size != 0 {
			frames = append(frames, f)
		}
	}
	slices.SortFunc(frames, func(a, b FDE) int { return cmp.Compare(a.Start, b.Start) })
	return frames
}

// WithDebug is With for the contents of a .debug_frame section.
func (frames Index) WithDebug(data []byte) Index {
	return frames.With(Section{Data: data, IsDebug: true})
}

// Around returns the description that covers an address.
func (frames Index) Around(pc uint64) (FDE, bool) {
	i := sort.Search(len(frames), func(i int) bool { return frames[i].Start > pc }) - 1
	if i < 0 || pc-frames[i].Start >= frames[i].Size {
		return FDE{}, false
	}
	return frames[i], true
}

// FrameAddress says how to compute the canonical frame address at an instruction, which is the
// stack pointer as it was before the call. The answer is a register, by its DWARF number, and
// an offset to add to it.
func (frames Index) FrameAddress(pc uint64) (register uint64, offset int64, known bool) {
	defer guard.Recover(nil)()
	var base CFA
	f, found := frames.Around(pc)
	known = found && f.Rows(func(from, _ uint64, s *State) {
		if from <= pc {
			base = s.CFA
		}
	})
	return base.Register, base.Offset, known && base.Kind == CFASum
}
