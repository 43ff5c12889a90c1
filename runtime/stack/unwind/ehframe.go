package unwind

import (
	"slices"

	"gtr/compiler/object"
	"gtr/runtime/binary/callframe"
)

// readEHFrame adds the functions that a section describes.
func (t *builder) readEHFrame(section callframe.Section) {
	const bytesPerRow = 5 // in typical code
	t.rows = slices.Grow(t.rows, min(len(section.Data)/bytesPerRow, maxRows))
	for f := range section.FDEs() {
		if t.mustStop() {
			return
		}
		// The linker moves the descriptions of the code that it discards to address 0.
		if f.Start != 0 {
			t.function(f.Start, f.Size, func() bool { return f.Rows(t.addState) })
		}
	}
}

func (t *builder) addState(from, to uint64, s *callframe.State) {
	if s.CFA.Kind != callframe.CFAInPLT || !t.amd64 {
		t.add(from, ruleOf(s, t.amd64))
		return
	}
	// Each PLT entry pushes a word part of the way through, so it needs two rows.
	const entrySize = 16
	for address := from; address < min(to, t.end) && len(t.rows) < maxRows; {
		entry := address &^ (entrySize - 1)
		words, next := object.Rule(1), entry+uint64(s.CFA.Offset)
		if address >= next {
			words, next = 2, entry+entrySize
		}
		t.add(address, object.RuleFromSP|words<<object.RuleWordsShift)
		address = next
	}
}
