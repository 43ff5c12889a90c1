package unwind

import (
	"encoding/binary"
	"sort"

	"gtr/compiler/object"
)

// RuleAt returns the rule that a table gives for a file offset.
func RuleAt(table []Row, offset uint64) object.Rule {
	return table[sort.Search(len(table), func(i int) bool { return uint64(table[i].Offset) > offset })-1].Rule
}

// A Walk follows rules through a copy of a stack, as BPF programs do through the stack itself.
type Walk struct {
	// BX is x86-64's rbx. Link is rdi there, and the link register on arm64.
	IP, SP, FP, BX, Link uint64
	// Returns says that IP is a return address.
	Returns bool
	AMD64   bool
	// Memory is the copy, and Start is its address.
	Memory []byte
	Start  uint64

	// Broken is set once the walk has missed a frame, and PastCopy if the cause is that the copy ends.
	Broken, PastCopy bool
	steps            int
}

// word reads the copy. After a failure, the walk cannot go on.
func (w *Walk) word(address uint64) (value uint64, ok bool) {
	// Stacks are seldom larger than this, so an address further away is not in the stack.
	const largestStack = 8 << 20
	offset := address - w.Start
	if offset < uint64(len(w.Memory)) && uint64(len(w.Memory))-offset >= wordSize {
		return binary.LittleEndian.Uint64(w.Memory[offset:]), true
	}
	w.Broken, w.PastCopy = true, offset < largestStack
	return 0, false
}

// restore loads a register from its slot below a frame's base.
func (w *Walk) restore(register *uint64, base uint64, slot object.Rule) (ok bool) {
	// An epilogue's rules still give the slots that it has popped. Those lie before the copy.
	if address := base - uint64(slot)*wordSize; slot != 0 && address >= w.Start {
		*register, ok = w.word(address)
		return ok
	}
	return true
}

func bitsOf(rule object.Rule, shift, bits int) object.Rule { return rule >> shift & (1<<bits - 1) }

// Step moves to the caller of the code that has a rule, and reports whether there is one.
func (w *Walk) Step(rule object.Rule) bool {
	if w.steps++; rule == object.RuleFrameless {
		w.Broken, rule = true, object.RuleFramePointer
	}
	var base uint64
	distance, ok := uint64(rule>>object.RuleWordsShift)*wordSize, true
	switch kind := bitsOf(rule, 0, object.RuleKindBits); {
	case kind == object.RuleOutermost, kind == object.RuleFromFP && w.FP == 0:
		return false
	case kind == object.RuleInLink && w.steps == 1:
		return w.returnTo(w.Link)
	case kind == object.RuleSignal:
		return w.leaveHandler()
	case kind == object.RuleFromSP:
		base = w.SP + distance
	case kind == object.RuleFromFP:
		base = w.FP + distance
	case kind == object.RuleFromBX:
		base = w.BX + distance
	case kind == object.RuleThroughSP:
		base, ok = w.word(w.SP + distance)
		base += wordSize
	case kind == object.RuleThroughFP:
		if base, ok = w.word(w.FP - distance); ok {
			w.FP, ok = w.word(w.FP)
		}
	default:
		w.Broken = true
		return false
	}
	if !ok || !w.restore(&w.FP, base, bitsOf(rule, object.RuleFPSlotShift, object.RuleFPSlotBits)) ||
		!w.restore(&w.BX, base, bitsOf(rule, object.RuleBXSlotShift, object.RuleBXSlotBits)) {
		return false
	}
	w.SP = base
	address, ok := w.word(base - wordSize)
	return ok && w.returnTo(address)
}

func (w *Walk) returnTo(address uint64) bool {
	if !w.AMD64 { // The top bits may hold a signature.
		address &= 1<<48 - 1
	}
	w.IP, w.Returns = address, true
	return address != 0
}

// leaveHandler takes the registers from the ucontext that the kernel has put on the stack.
func (w *Walk) leaveHandler() (ok bool) {
	context := w.SP
	for _, saved := range []struct {
		register *uint64
		word     uint64
	}{{&w.FP, 15}, {&w.BX, 16}, {&w.SP, 20}, {&w.IP, 21}} {
		if *saved.register, ok = w.word(context + saved.word*wordSize); !ok {
			return false
		}
	}
	w.Returns = false
	return true
}
