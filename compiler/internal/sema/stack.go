package sema

import (
	"gtr/compiler/builtin"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// stack takes a stack trace of at most depth frames. Whole says that the script wants all of it, so
// that a deeper stack counts as truncated.
func (r *reader) stack(op Op, depth int, whole bool, at diag.Span) *Node {
	n := &Node{Op: op, At: at, Type: types.Type{Kind: types.Stack, Cap: types.WordSize * depth}}
	if whole {
		n.Int = 1
	}
	if arch := r.kernel.Arch; op == OpKernelStack && arch.ReturnAddressSize == 0 && depth > 1 {
		// On arm64, until a function has set up its frame, its caller's address is only in the link
		// register.
		r.site.consulted = true
		if site := r.site; site.Hook.IsKprobe() && site.Entry == nil && site.Attach.Offset == 0 {
			n.Args = []*Node{r.contextWord(arch.LinkRegister, at)}
		}
	}
	return r.add(n)
}

// kernelStack implements kstack. At a raw tracepoint, the stack starts with the kernel's frames
// that call the probe. If the script gave a depth, those frames are skipped so that they do not use
// it up.
func (call *builtinCall) kernelStack() value {
	n := call.memory.stack(OpKernelStack, call.size(0), len(call.args.terms) == 0, call.at)
	if n.Int == 1 || call.kernel.Code == nil {
		return n
	}
	if call.site.consulted = true; call.site.Hook.IsSyscall() || call.site.IsRawTracepoint() {
		n.Ranges = call.batch.code.tracepointCallers()
	}
	return n
}

func (call *builtinCall) within() value {
	pattern := call.constantString(call.arg(1), call.role(1))
	frame, _ := call.address(call.arg(0), call.role(0))
	if call.kernel.Code == nil {
		fail(call.at, "", "there are no programs here in which to find '%s'", pattern)
	}
	ranges, err := call.batch.code.matching(pattern)
	check(call.arg(1).at, err)
	// A kernel address is a frame as it is. A user address must be converted to one.
	if inUserCode := len(ranges) > 0 && int64(ranges[0].Start) >= 0; inUserCode && frame.Type.Kind != types.Symbol {
		frame = call.word(OpFrame, call.at, frame)
	}
	return call.add(&Node{Op: OpWithin, Type: types.Boolean(), At: call.at, Args: []*Node{frame}, Ranges: ranges})
}

func (call *builtinCall) userStack() value {
	depth := call.size(0)
	return call.memory.stack(OpUserStack, depth, len(call.args.terms) == 0 || depth > builtin.StackDepth, call.at)
}
