package unwind

import (
	"encoding/binary"
	"slices"
	"testing"

	"gtr/compiler/object"
)

// cmd/gtr compares walks with perf's on real programs. These are the rules that those programs do not reach.
func TestWalksOfUncommonRules(t *testing.T) {
	const start, words = 0x1000, object.RuleWordsShift
	for name, c := range map[string]struct {
		Walk
		stack []uint64
		rules []object.Rule
		want  []uint64
	}{
		"a leaf on arm64, and signed addresses": {
			Walk{Link: 0x7f<<48 | 0xa1, FP: start}, []uint64{0, 0x2a<<48 | 0xa2},
			[]object.Rule{object.RuleInLink, object.RuleFramePointer, object.RuleFramePointer}, []uint64{0xa1, 0xa2},
		},
		"a realigned stack": {
			Walk{AMD64: true, FP: start + 8}, []uint64{start + 32, 0, 0, 0xa1},
			[]object.Rule{object.RuleThroughFP | 1<<words, object.RuleFramePointer}, []uint64{0xa1},
		},
		"a saved stack pointer, and then rbx": {
			Walk{AMD64: true, BX: start + 24}, []uint64{0, start + 16, 0xa1, 0xa2},
			[]object.Rule{object.RuleThroughSP | 1<<words, object.RuleFromBX | 1<<words, object.RuleOutermost}, []uint64{0xa1, 0xa2},
		},
		"an epilogue that has popped rbp": {
			Walk{AMD64: true, FP: start + 8}, []uint64{0xa1, 0, 0xa2},
			[]object.Rule{object.RuleFromSP | 2<<object.RuleFPSlotShift | 1<<words, object.RuleFramePointer, object.RuleFramePointer}, []uint64{0xa1, 0xa2},
		},
	} {
		w := c.Walk
		w.SP, w.Start = start, start
		w.Memory, _ = binary.Append(nil, binary.LittleEndian, c.stack)
		var got []uint64
		for _, rule := range c.rules {
			if w.Step(rule) {
				got = append(got, w.IP)
			}
		}
		if !slices.Equal(got, c.want) || w.Broken {
			t.Errorf("%s: %x, and %+v", name, got, w)
		}
	}
}
