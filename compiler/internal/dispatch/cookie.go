package dispatch

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
)

func (p *program) cookie() *ssa.Value { return p.Query(asm.FnGetAttachCookie, p.Context()) }

func (p *program) maySkipTarget() bool { return p.Hook.InUserCode() && p.Scope == object.ProcessTree }

// siteOfCookie returns the id of the site that has fired.
func (p *program) siteOfCookie() *ssa.Value {
	if p.maySkipTarget() {
		return p.Extend(p.cookie(), 32, false)
	}
	return p.cookie()
}

// leaveIfTargetHasOwn ends a firing in the target process if it comes from an attachment for all
// processes. The target has an attachment of its own, which fires too.
func (p *program) leaveIfTargetHasOwn() {
	if p.maySkipTarget() {
		p.If(isTarget(p.Program), func() {
			p.JumpIf(p.Not(p.Immediate(ssa.OpULt, p.cookie(), object.CookieSkipsTarget)), p.end)
		})
	}
}

// isTarget returns 1 if the current process is the one whose pid is at ControlTarget.
func isTarget(p *lower.Program) *ssa.Value {
	target := p.Load(p.Global(p.Control(), object.ControlTarget), 0, 8)
	return p.Binary(ssa.OpAnd, p.Binary(ssa.OpEq, target, p.PID()), p.Immediate(ssa.OpNe, target, 0))
}
