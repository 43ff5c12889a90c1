package unwind

import (
	"bytes"

	"gtr/compiler/object"
)

// DWARF's numbers for registers of x86-64.
const (
	rbx = 3
	rdi = 5
	rbp = 6
	rsp = 7
	rip = 16
)

const wordSize = 8

// The operations of expressions (DW_OP_...).
const (
	exprDeref        = 0x06
	exprAnd          = 0x1a
	exprPlus         = 0x22
	exprPlusConstant = 0x23
	exprShiftLeft    = 0x24
	exprAtLeast      = 0x2a
	exprLiteral      = 0x30
	exprFromRegister = 0x70
)

// baseOfExpression knows the expressions that linkers write for a PLT, gcc for a
// function that aligns its stack, and OpenSSL for its assembly.
func baseOfExpression(r reader) base {
	register, offset := r.fixed(1)-exprFromRegister, r.signed()
	rest := r.data
	switch {
	case register == rbp && bytes.Equal(rest, []byte{exprDeref}):
		return base{kind: baseThroughFP, offset: offset}
	case register == rsp && bytes.Equal(rest, []byte{exprDeref, exprPlusConstant, wordSize}):
		return base{kind: baseThroughSP, offset: offset}
	}
	rest, isPLT := bytes.CutPrefix(rest, []byte{exprFromRegister + rip, 0, exprLiteral + 15, exprAnd})
	if isPLT && register == rsp && offset == wordSize && len(rest) > 0 && rest[0]-exprLiteral < 16 &&
		bytes.Equal(rest[1:], []byte{exprAtLeast, exprLiteral + 3, exprShiftLeft, exprPlus}) {
		return base{kind: baseInPLT, offset: int64(rest[0] - exprLiteral)}
	}
	return base{}
}

// rule reduces the machine's state to what programs can follow.
func (m *machine) rule() object.Rule {
	switch {
	case m.returnAddress.kind == undefined:
		return object.RuleOutermost
	case !m.amd64 && m.returnAddress.kind == unchanged && !m.signal:
		return object.RuleInLink
	case !m.amd64:
		return object.RuleFramePointer
	case m.signal:
		return object.RuleSignal
	case m.returnAddress == saved{inRegister, rdi} && m.base == base{baseSum, rsp, 0}: // vfork
		return object.RuleInLink
	case m.returnAddress != saved{atOffset, -wordSize}:
		return object.RuleUnknown
	}
	kind, distance, fp := object.RuleUnknown, m.base.offset, m.fp
	switch b := m.base; {
	case b.kind == baseThroughFP:
		kind, distance, fp = object.RuleThroughFP, -distance, saved{}
	case b.kind == baseThroughSP:
		kind = object.RuleThroughSP
	case b.kind == baseSum && b.register == rsp:
		kind = object.RuleFromSP
	case b.kind == baseSum && b.register == rbp:
		kind = object.RuleFromFP
	case b.kind == baseSum && b.register == rbx:
		kind = object.RuleFromBX
	}
	words, near := inWords(distance, 32-object.RuleWordsShift)
	fpSlot, hasFP := fp.slot(object.RuleFPSlotBits)
	if kind == object.RuleUnknown || !near || !hasFP {
		return object.RuleUnknown
	}
	// Few callers need rbx, so it is worth going on without.
	bxSlot, _ := m.bx.slot(object.RuleBXSlotBits)
	return kind | fpSlot<<object.RuleFPSlotShift | bxSlot<<object.RuleBXSlotShift | words<<object.RuleWordsShift
}

// inWords returns a distance as a field of a rule, if it fits in that many bits.
func inWords(distance int64, bits int) (object.Rule, bool) {
	if distance < 0 || distance%wordSize != 0 || distance/wordSize >= 1<<bits {
		return 0, false
	}
	return object.Rule(distance / wordSize), true
}

func (s saved) slot(bits int) (object.Rule, bool) {
	if s.kind == atOffset && s.at != 0 {
		return inWords(-s.at, bits)
	}
	return 0, s.kind == unchanged
}
