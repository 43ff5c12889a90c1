package unwind

import (
	"gtr/compiler/object"
	"gtr/runtime/binary/callframe"
)

const wordSize = 8

// ruleOf converts a row of call frame information to a rule that BPF programs can follow, or
// to RuleUnknown.
func ruleOf(s *callframe.State, amd64 bool) object.Rule {
	switch {
	case s.ReturnAddress.Kind == callframe.Undefined:
		return object.RuleOutermost
	case !amd64 && s.ReturnAddress.Kind == callframe.Unchanged && !s.IsSignal:
		return object.RuleInLink
	case !amd64:
		return object.RuleFramePointer
	case s.IsSignal:
		return object.RuleSignal
	case s.ReturnAddress == callframe.Saved{Kind: callframe.InRegister, At: callframe.RDI} &&
		s.CFA == callframe.CFA{Kind: callframe.CFASum, Register: callframe.RSP}: // vfork, which keeps its return address in rdi
		return object.RuleInLink
	case s.ReturnAddress != callframe.Saved{Kind: callframe.AtOffset, At: -wordSize}:
		return object.RuleUnknown
	}
	kind, distance, fp := object.RuleUnknown, s.CFA.Offset, s.FP
	switch b := s.CFA; {
	case b.Kind == callframe.CFAThroughFP:
		kind, distance, fp = object.RuleThroughFP, -distance, callframe.Saved{}
	case b.Kind == callframe.CFAThroughSP:
		kind = object.RuleThroughSP
	case b.Kind == callframe.CFASum && b.Register == callframe.RSP:
		kind = object.RuleFromSP
	case b.Kind == callframe.CFASum && b.Register == callframe.RBP:
		kind = object.RuleFromFP
	case b.Kind == callframe.CFASum && b.Register == callframe.RBX:
		kind = object.RuleFromBX
	}
	words, near := inWords(distance, 32-object.RuleWordsShift)
	fpSlot, hasFP := slotOf(fp, object.RuleFPSlotBits)
	if kind == object.RuleUnknown || !near || !hasFP {
		return object.RuleUnknown
	}
	// Few callers need rbx to find their frames, so the walk continues even if it cannot be
	// restored.
	bxSlot, _ := slotOf(s.BX, object.RuleBXSlotBits)
	return kind | fpSlot<<object.RuleFPSlotShift | bxSlot<<object.RuleBXSlotShift | words<<object.RuleWordsShift
}

// inWords returns a distance as a field of a rule, if it fits in that many bits.
func inWords(distance int64, bits int) (object.Rule, bool) {
	if distance < 0 || distance%wordSize != 0 || distance/wordSize >= 1<<bits {
		return 0, false
	}
	return object.Rule(distance / wordSize), true
}

// slotOf returns how many words below the CFA a register is saved, or 0 if it is unchanged. It
// fails if a rule cannot express the place.
func slotOf(s callframe.Saved, bits int) (object.Rule, bool) {
	if s.Kind == callframe.AtOffset && s.At != 0 {
		return inWords(-s.At, bits)
	}
	return 0, s.Kind == callframe.Unchanged
}
