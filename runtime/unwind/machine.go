package unwind

// A state is what matters of one row of DWARF's call frame information.
type state struct {
	base                  base
	fp, bx, returnAddress saved
}

// A base says how to find the canonical frame address.
type base struct {
	kind     baseKind
	register uint64
	offset   int64
}

type baseKind uint8

const (
	baseUnknown   baseKind = iota
	baseSum                // of the register and the offset
	baseThroughSP          // a word more than what is stored at the offset from rsp
	baseThroughFP          // stored at the offset from rbp
	baseInPLT              // rsp plus one word, or two from the offset in each entry on
)

// A saved says where the caller's value of a register is.
type saved struct {
	kind savedKind
	at   int64
}

type savedKind uint8

const (
	unchanged savedKind = iota
	undefined
	atOffset   // from the base
	inRegister // numbered at
	elsewhere
)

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
	opBase                 = 0x0c
	opBaseRegister         = 0x0d
	opBaseOffset           = 0x0e
	opBaseExpression       = 0x0f
	opExpression           = 0x10
	opOffsetSigned         = 0x11
	opBaseSigned           = 0x12
	opBaseOffsetSigned     = 0x13
	opValueOffset          = 0x14
	opValueOffsetSigned    = 0x15
	opValueExpression      = 0x16
	opToggleSigningWithPC  = 0x2c
	opToggleSigning        = 0x2d
	opArgumentsSize        = 0x2e
	opNegativeOffsetLegacy = 0x2f
)

// A machine runs call frame instructions, as section 6.4 of DWARF 5 defines them.
type machine struct {
	*common
	amd64 bool
	state
	address    uint64
	remembered []state
}

const maxRemembered = 64

// run calls advancing with each new address before it moves there. It reports
// whether all the instructions made sense.
func (m *machine) run(r reader, advancing func(to uint64)) bool {
	for len(r.data) > 0 && !r.failed {
		op, to := r.fixed(1), m.address
		switch {
		case op&0xc0 == opAdvance:
			to += op & 0x3f * m.codeUnit
		case op == opAdvance1, op == opAdvance2, op == opAdvance4:
			to += r.fixed(1<<(op-opAdvance1)) * m.codeUnit
		case op == opSetLocation:
			to = r.pointer(m.encoding)
		case !m.changeBase(op, &r) && !m.changeRegister(op, &r) && !m.changeOther(op, &r):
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
	return !r.failed
}

func (m *machine) changeBase(op uint64, r *reader) bool {
	switch op {
	case opBase:
		m.base = base{baseSum, r.unsigned(), int64(r.unsigned())}
	case opBaseSigned:
		m.base = base{baseSum, r.unsigned(), r.signed() * m.dataUnit}
	case opBaseRegister:
		m.base.kind, m.base.register = baseSum, r.unsigned()
	case opBaseOffset:
		m.setBaseOffset(int64(r.unsigned()))
	case opBaseOffsetSigned:
		m.setBaseOffset(r.signed() * m.dataUnit)
	case opBaseExpression:
		m.base = baseOfExpression(r.part(r.unsigned()))
	default:
		return false
	}
	return true
}

func (m *machine) setBaseOffset(offset int64) {
	if m.base.offset = offset; m.base.kind != baseSum {
		m.base.kind = baseUnknown
	}
}

func (m *machine) changeRegister(op uint64, r *reader) bool {
	var register uint64
	switch {
	case op >= opOffset:
		op, register = op&0xc0, op&0x3f
	case opOffsetExtended <= op && op <= opRegister, op == opExpression, op == opOffsetSigned,
		opValueOffset <= op && op <= opValueExpression, op == opNegativeOffsetLegacy:
		register = r.unsigned()
	default:
		return false
	}
	now := saved{kind: elsewhere}
	switch op {
	case opOffset, opOffsetExtended:
		now = saved{atOffset, int64(r.unsigned()) * m.dataUnit}
	case opOffsetSigned:
		now = saved{atOffset, r.signed() * m.dataUnit}
	case opNegativeOffsetLegacy:
		now = saved{atOffset, -int64(r.unsigned()) * m.dataUnit}
	case opRestore, opRestoreExtended:
		if initial := m.column(&m.initial, register); initial != nil {
			now = *initial
		}
	case opUndefined:
		now.kind = undefined
	case opSameValue:
		now.kind = unchanged
	case opRegister:
		now = saved{inRegister, int64(r.unsigned())}
	case opValueOffset, opValueOffsetSigned:
		r.leb()
	case opExpression, opValueExpression:
		r.take(r.unsigned())
	}
	if column := m.column(&m.state, register); column != nil {
		*column = now
	}
	return true
}

// column returns what a state says of a register, or nil for one that does not matter.
func (m *machine) column(s *state, register uint64) *saved {
	switch {
	case register == m.returnColumn:
		return &s.returnAddress
	case m.amd64 && register == rbp:
		return &s.fp
	case m.amd64 && register == rbx:
		return &s.bx
	}
	return nil
}

func (m *machine) changeOther(op uint64, r *reader) bool {
	switch last := len(m.remembered) - 1; {
	case op == opRememberState && last < maxRemembered:
		m.remembered = append(m.remembered, m.state)
	case op == opRestoreState && last >= 0:
		m.state, m.remembered = m.remembered[last], m.remembered[:last]
	case op == opArgumentsSize:
		r.leb()
	case op != opNop && op != opToggleSigning && op != opToggleSigningWithPC:
		return false
	}
	return true
}
