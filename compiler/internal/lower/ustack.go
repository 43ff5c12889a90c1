package lower

import (
	"gtr/compiler/internal/ssa"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// userStack returns the current thread's user stack, of at most t.Cap bytes. If
// whole is set, one that is deeper is counted as cut.
func (p *Program) userStack(t types.Type, whole bool) value {
	p.err = diag.Errorf(p.At, "ustack is being written")
	return p.blank(t, types.TagPayload)
}

// userFrame returns an address in the current process in the form of a stack's
// frame. It returns a kernel address, and 0, as they are.
func (p *Program) userFrame(address *ssa.Value) *ssa.Value {
	p.err = diag.Errorf(p.At, "usym is being written")
	return address
}
