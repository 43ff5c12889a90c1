package unwind

import (
	"strings"

	"gtr/compiler/object"
	"gtr/runtime/binary/symbol"
)

// lacksGo reports whether there is Go code in the gaps between the functions added so far.
// Go's linker writes no .eh_frame and puts all Go code in one long run, so it is enough to
// test the middle of each large gap.
func (t *builder) lacksGo(b *symbol.Binary) bool {
	const minRuntimeSize = 64 << 10
	t.sortFunctions()
	for _, segment := range t.code {
		from, end := segment.Offset, segment.Offset+segment.Size
		isGoUpTo := func(to uint64) bool {
			return to > from+minRuntimeSize && b.IsGo((from+to)/2-segment.Offset+segment.Address)
		}
		for _, f := range t.functions {
			if uint64(f.start) < end && isGoUpTo(uint64(f.start)) {
				return true
			}
			from = max(from, uint64(f.end))
		}
		if isGoUpTo(end) {
			return true
		}
	}
	return false
}

// readGo adds Go's functions. They are walked by frame pointers, which also lead from the
// system stack to the goroutine's. A leaf function sets no frame pointer, and no function has
// one in its prologue and epilogue. Go's table of stack depths tells where those are.
func (t *builder) readGo(b *symbol.Binary) {
	for _, f := range b.Functions() {
		runs := b.GoStack(f.Address)
		if len(runs) == 0 || runs[0].Start != f.Address || t.mustStop() {
			continue
		}
		start, end, special := f.Address, runs[len(runs)-1].End, t.goRuntimeRule(f.Symbol)
		if special == object.RuleSignal {
			start-- // a return address is looked up by the byte before it
		}
		t.function(start, end-start, func() bool {
			if special != 0 {
				t.add(start, special)
				return true
			}
			if t.amd64 && b.IsPlainGoAssembly(f.Address) {
				t.addGoAssembly(b, runs)
				return true
			}
			for i, run := range runs {
				t.addGoRun(run, i > 0 && runs[i-1].Value == 0)
			}
			return true
		})
	}
}

// addGoRun adds the rule for instructions at which a function has run.Value bytes on the
// stack. wasEmpty says that it had none just before.
func (t *builder) addGoRun(run symbol.Run, wasEmpty bool) {
	const moveSize = 3 // mov rbp, rsp
	switch {
	case run.Value == 0 && t.amd64:
		t.add(run.Start, object.RuleAtEntry(wordSize))
	case run.Value == 0:
		t.add(run.Start, object.RuleAtEntry(0))
	case run.Value == wordSize && wasEmpty && t.amd64: // rbp is pushed, and about to be set
		t.add(run.Start, object.RuleFramePointer-object.RuleFromFP+object.RuleFromSP)
		if run.Start+moveSize < run.End {
			t.add(run.Start+moveSize, object.RuleFramePointer)
		}
	default:
		t.add(run.Start, object.RuleFramePointer)
	}
}

// addGoAssembly walks a function by its stack depths alone, because assembly code such as that of
// SHA-256 uses rbp as one more register. The assembler saves rbp first in any frame that it makes.
func (t *builder) addGoAssembly(b *symbol.Binary, runs []symbol.Run) {
	const firstPush, pushBP, lastPush = 0x50, 0x55, 0x57
	var fpSlot object.Rule
	for i, run := range runs {
		if i > 0 && runs[i-1].Value == 0 {
			fpSlot = 2
			// Code that asks for no frame may push any register.
			if last := b.Read(run.Start-1, 1); run.Value == wordSize && len(last) == 1 && firstPush <= last[0] && last[0] <= lastPush && last[0] != pushBP {
				fpSlot = 0
			}
		}
		switch words, fits := inWords(run.Value+wordSize, 32-object.RuleWordsShift); {
		case run.Value == 0:
			t.add(run.Start, object.RuleAtEntry(wordSize))
		case fits:
			t.add(run.Start, object.RuleFromSP|fpSlot<<object.RuleFPSlotShift|words<<object.RuleWordsShift)
		default:
			t.add(run.Start, object.RuleFramePointer)
		}
	}
}

// goRuntimeRule returns the rule for a function of Go's runtime that is not entered by a call,
// or that switches stacks. For any other function it returns 0.
func (t *builder) goRuntimeRule(name string) object.Rule {
	switch strings.TrimSuffix(name, ".abi0") {
	case "runtime.goexit", "runtime.mstart", "runtime.rt0_go", "_rt0_amd64_linux", "_rt0_amd64", "_rt0_arm64_linux":
		return object.RuleOutermost
	case "runtime.morestack":
		return object.RuleFramePointer
	case "runtime.sigreturn__sigaction", "runtime.sigreturn":
		if t.amd64 {
			return object.RuleSignal
		}
	}
	return 0
}
