package callframe

import "github.com/go-delve/delve/pkg/dwarf/frame"

// The instructions that Delve's frame package has no names for. They are extensions by Arm and
// by GNU.
const (
	opToggleSigningWithPC  = 0x2c
	opToggleSigning        = 0x2d
	opNegativeOffsetLegacy = 0x2f
)

// An interpreter runs call frame instructions, as section 6.4 of DWARF 5 defines them.
// DW_CFA_advance_loc, DW_CFA_offset and DW_CFA_restore have an operand in their low six bits.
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
		case op&0xc0 == frame.DW_CFA_advance_loc:
			to += op & 0x3f * m.codeUnit
		case op == frame.DW_CFA_advance_loc1, op == frame.DW_CFA_advance_loc2, op == frame.DW_CFA_advance_loc4:
			to += r.Fixed(1<<(op-frame.DW_CFA_advance_loc1)) * m.codeUnit
		case op == frame.DW_CFA_set_loc:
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
	case frame.DW_CFA_def_cfa:
		m.CFA = CFA{CFASum, r.LEB(), int64(r.LEB())}
	case frame.DW_CFA_def_cfa_sf:
		m.CFA = CFA{CFASum, r.LEB(), r.SignedLEB() * m.dataUnit}
	case frame.DW_CFA_def_cfa_register:
		m.CFA.Kind, m.CFA.Register = CFASum, r.LEB()
	case frame.DW_CFA_def_cfa_offset:
		m.setCFAOffset(int64(r.LEB()))
	case frame.DW_CFA_def_cfa_offset_sf:
		m.setCFAOffset(r.SignedLEB() * m.dataUnit)
	case frame.DW_CFA_def_cfa_expression:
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
	case op >= frame.DW_CFA_offset:
		op, register = op&0xc0, op&0x3f
	case frame.DW_CFA_offset_extended <= op && op <= frame.DW_CFA_register, op == frame.DW_CFA_expression, op == frame.DW_CFA_offset_extended_sf,
		frame.DW_CFA_val_offset <= op && op <= frame.DW_CFA_val_expression, op == opNegativeOffsetLegacy:
		register = r.LEB()
	default:
		return false
	}
	now := Saved{Kind: Elsewhere}
	switch op {
	case frame.DW_CFA_offset, frame.DW_CFA_offset_extended:
		now = Saved{AtOffset, int64(r.LEB()) * m.dataUnit}
	case frame.DW_CFA_offset_extended_sf:
		now = Saved{AtOffset, r.SignedLEB() * m.dataUnit}
	case opNegativeOffsetLegacy:
		now = Saved{AtOffset, -int64(r.LEB()) * m.dataUnit}
	case frame.DW_CFA_restore, frame.DW_CFA_restore_extended:
		if initial := m.column(&m.initial, register); initial != nil {
			now = *initial
		}
	case frame.DW_CFA_undefined:
		now.Kind = Undefined
	case frame.DW_CFA_same_value:
		now.Kind = Unchanged
	case frame.DW_CFA_register:
		now = Saved{InRegister, int64(r.LEB())}
	case frame.DW_CFA_val_offset, frame.DW_CFA_val_offset_sf:
		r.LEB()
	case frame.DW_CFA_expression, frame.DW_CFA_val_expression:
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
	case op == frame.DW_CFA_remember_state && last < maxRemembered:
		m.remembered = append(m.remembered, m.State)
	case op == frame.DW_CFA_restore_state && last >= 0:
		m.State, m.remembered = m.remembered[last], m.remembered[:last]
	case op == frame.DW_CFA_GNU_args_size:
		r.LEB()
	case op != frame.DW_CFA_nop && op != opToggleSigning && op != opToggleSigningWithPC:
		return false
	}
	return true
}
