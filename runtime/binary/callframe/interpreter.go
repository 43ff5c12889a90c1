package callframe

// The instructions (DW_CFA_...). The first three have an operand in their low six bits.
const (
	opAdvance = 0x40
	opOffset  = 0x80
	opRestore = 0xc0

	opNop                  = 0x00
	opSetLocation          = 0x01
	opAdvance1             = 0x02
	opAdvance2             = 0x03
	opAdvance4             = 0x04
	opOffsetExtended       = 0x05
	opRestoreExtended      = 0x06
	opUndefined            = 0x07
	opSameValue            = 0x08
	opRegister             = 0x09
	opRememberState        = 0x0a
	opRestoreState         = 0x0b
	opDefCFA               = 0x0c
	opDefCFARegister       = 0x0d
	opDefCFAOffset         = 0x0e
	opDefCFAExpression     = 0x0f
	opExpression           = 0x10
	opOffsetSigned         = 0x11
	opDefCFASigned         = 0x12
	opDefCFAOffsetSigned   = 0x13
	opValueOffset          = 0x14
	opValueOffsetSigned    = 0x15
	opValueExpression      = 0x16
	opToggleSigningWithPC  = 0x2c
	opToggleSigning        = 0x2d
	opArgumentsSize        = 0x2e
	opNegativeOffsetLegacy = 0x2f
)

// An interpreter runs call frame instructions, as section 6.4 of DWARF 5 defines them.
type interpreter struct {
	*cie
	State
	address    uint64
	remembered []State
}

const maxRemembered = 64

// run executes instructions. Before it moves to a new address it calls advancing, while the
// state is still that of the old one. It reports whether all the instructions were valid.
func (m *interpreter) run(r reader, advancing func(to uint64)) bool {
	for len(r.Rest) > 0 && !r.Overrun {
		op, to := r.Fixed(1), m.address
		switch {
		case op&0xc0 == opAdvance:
			to += op & 0x3f * m.codeUnit
		case op == opAdvance1, op == opAdvance2, op == opAdvance4:
			to += r.Fixed(1<<(op-opAdvance1)) * m.codeUnit
		case op == opSetLocation:
			to = r.pointer(m.encoding)
		case !m.changeCFA(op, &r) && !m.changeRegister(op, &r) && !m.changeOther(op, &r):
			return false
		}
		if to < m.address {
			return false
		}
		if to > m.address {
			advancing(to)
			m.address = to
		}
	}
	return !r.Overrun
}

func (m *interpreter) changeCFA(op uint64, r *reader) bool {
	switch op {
	case opDefCFA:
		m.CFA = CFA{CFASum, r.LEB(), int64(r.LEB())}
	case opDefCFASigned:
		m.CFA = CFA{CFASum, r.LEB(), r.SignedLEB() * m.dataUnit}
	case opDefCFARegister:
		m.CFA.Kind, m.CFA.Register = CFASum, r.LEB()
	case opDefCFAOffset:
		m.setCFAOffset(int64(r.LEB()))
	case opDefCFAOffsetSigned:
		m.setCFAOffset(r.SignedLEB() * m.dataUnit)
	case opDefCFAExpression:
		m.CFA = cfaOfExpression(r.part(r.LEB()))
	default:
		return false
	}
	return true
}

func (m *interpreter) setCFAOffset(offset int64) {
	if m.CFA.Offset = offset; m.CFA.Kind != CFASum {
		m.CFA.Kind = CFAUnknown
	}
}

func (m *interpreter) changeRegister(op uint64, r *reader) bool {
	var register uint64
	switch {
	case op >= opOffset:
		op, register = op&0xc0, op&0x3f
	case opOffsetExtended <= op && op <= opRegister, op == opExpression, op == opOffsetSigned,
		opValueOffset <= op && op <= opValueExpression, op == opNegativeOffsetLegacy:
		register = r.LEB()
	default:
		return false
	}
	now := Saved{Kind: Elsewhere}
	switch op {
	case opOffset, opOffsetExtended:
		now = Saved{AtOffset, int64(r.LEB()) * m.dataUnit}
	case opOffsetSigned:
		now = Saved{AtOffset, r.SignedLEB() * m.dataUnit}
	case opNegativeOffsetLegacy:
		now = Saved{AtOffset, -int64(r.LEB()) * m.dataUnit}
	case opRestore, opRestoreExtended:
		if initial := m.column(&m.initial, register); initial != nil {
			now = *initial
		}
	case opUndefined:
		now.Kind = Undefined
	case opSameValue:
		now.Kind = Unchanged
	case opRegister:
		now = Saved{InRegister, int64(r.LEB())}
	case opValueOffset, opValueOffsetSigned:
		r.LEB()
	case opExpression, opValueExpression:
		r.Take(r.LEB())
	}
	if column := m.column(&m.State, register); column != nil {
		*column = now
	}
	return true
}

// column returns a state's rule for a register, or nil for a register that gtr does not track.
func (m *interpreter) column(s *State, register uint64) *Saved {
	switch register {
	case m.returnColumn:
		return &s.ReturnAddress
	case RBP:
		return &s.FP
	case RBX:
		return &s.BX
	}
	return nil
}

func (m *interpreter) changeOther(op uint64, r *reader) bool {
	switch last := len(m.remembered) - 1; {
	case op == opRememberState && last < maxRemembered:
		m.remembered = append(m.remembered, m.State)
	case op == opRestoreState && last >= 0:
		m.State, m.remembered = m.remembered[last], m.remembered[:last]
	case op == opArgumentsSize:
		r.LEB()
	case op != opNop && op != opToggleSigning && op != opToggleSigningWithPC:
		return false
	}
	return true
}
