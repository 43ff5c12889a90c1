package unwind

import (
	"bytes"
	"slices"
	"sort"

	"gtr/compiler/object"
	"gtr/runtime/binary/symbol"
)

// readUndescribed marks the x86-64 code that no table describes and that has not set a frame
// pointer. A walk by frame pointers skips the caller of such code, so the stack must be
// reported as incomplete.
func (t *builder) readUndescribed(b *symbol.Binary) {
	// Nearly every file has a little such code from the C library's start-up files. That alone
	// is not worth reading a large symbol table for.
	const startupSize, smallCode = 512, 64 << 10
	t.sortFunctions()
	described := slices.Clone(t.functions)
	for _, segment := range t.code {
		from, end := segment.Offset, segment.Offset+segment.Size
		upTo := func(to uint64) {
			if to <= from+longestPadding || t.mustStop() {
				return
			}
			var known []symbol.Function
			if to-from > startupSize || segment.Size < smallCode {
				known = b.Functions()
			}
			t.addGap(b, known, from-segment.Offset+segment.Address, to-segment.Offset+segment.Address)
		}
		for _, f := range described {
			if uint64(f.start) < end {
				upTo(uint64(f.start))
				from = max(from, uint64(f.end))
			}
		}
		upTo(end)
	}
}

// addGap splits undescribed code at the starts of the known functions, and adds each piece as
// a function.
func (t *builder) addGap(b *symbol.Binary, known []symbol.Function, start, end uint64) {
	known = known[sort.Search(len(known), func(i int) bool { return known[i].Address > start }):]
	for _, f := range known {
		if f.Address >= end {
			break
		}
		t.addUndescribed(b, start, f.Address)
		start = f.Address
	}
	t.addUndescribed(b, start, end)
}

func (t *builder) addUndescribed(b *symbol.Binary, start, end uint64) {
	const longestPrologue = 4096
	t.function(start, end-start, func() bool {
		// A program's first function clears the frame pointer, which ends the walk.
		if start <= b.Entry() && b.Entry() < end {
			t.add(start, object.RuleFramePointer)
			return true
		}
		t.add(start, object.RuleFrameless)
		code := b.Read(start, min(end-start, longestPrologue))
		for _, move := range [][]byte{{0x48, 0x89, 0xe5}, {0x48, 0x8b, 0xec}} { // mov rbp, rsp, in its two encodings
			if at := bytes.Index(code, move); at >= 0 {
				t.add(start+uint64(at+len(move)), object.RuleFramePointer)
				break
			}
		}
		return true
	})
}
