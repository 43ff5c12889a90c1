package sema

import (
	"cmp"
	"slices"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

const deepestStack = 127

// stack takes a stack. Whole says that the script asked for all of it.
func (c *checker) stack(op Op, depth int, whole bool, at diag.Span) *Node {
	n := &Node{Op: op, At: at, Type: types.Type{Kind: types.Stack, Cap: types.WordSize * depth}}
	if whole {
		n.Int = 1
	}
	if arch := c.kernel.Arch; op == OpKernelStack && arch.ReturnAddressSize == 0 && depth > 1 {
		// Until a function has made its frame, only a register leads to its caller.
		c.readsSite = true
		if site := c.site; site.Hook.IsKprobe() && site.Entry == nil && site.Attach.Offset == 0 {
			n.Args = []*Node{c.contextWord(arch.LinkRegister, at)}
		}
	}
	return c.add(n)
}

// kernelStack is kstack. At a raw tracepoint the stack starts with frames of the
// kernel's that run the probe, which must not use up a depth that was given.
func (c *checker) kernelStack(call *builtinCall) *Node {
	n := c.stack(OpKernelStack, call.limit(0, deepestStack, deepestStack), len(call.args.terms) == 0, call.at)
	if n.Int == 1 || c.kernel.Code == nil {
		return n
	}
	if c.readsSite = true; c.site.Hook.IsSyscall() || c.site.IsRawTracepoint() {
		const machinery = ""
		if c.ranges[machinery] == nil {
			var all []target.CodeRange
			for _, pattern := range []string{"bpf_trace_run*", "__bpf_trace_*", "__traceiter_*"} {
				found, _ := c.kernel.Code.Ranges(pattern) // without them the stack is only shorter
				all = append(all, found...)
			}
			c.ranges[machinery] = disjoint(all)
		}
		n.Ranges = c.ranges[machinery]
	}
	return n
}

func (c *checker) within(call *builtinCall) value {
	pattern := c.constantString(call.arg(1), call.role(1))
	frame, _ := c.address(call.arg(0), call.role(0))
	if c.ranges[pattern] == nil {
		if c.kernel.Code == nil {
			c.fail(call.at, "", "there are no programs here in which to find '%s'", pattern)
		}
		found, err := c.kernel.Code.Ranges(pattern)
		c.check(call.arg(1).at, err)
		c.ranges[pattern] = disjoint(found)
	}
	ranges := c.ranges[pattern]
	// A kernel address is its own frame.
	if inUserCode := len(ranges) > 0 && int64(ranges[0].Start) >= 0; inUserCode && frame.Type.Kind != types.Symbol {
		frame = c.word(OpFrame, call.at, frame)
	}
	return c.add(&Node{Op: OpWithin, Type: types.Boolean(), At: call.at, Args: []*Node{frame}, Ranges: ranges})
}

func disjoint(ranges []target.CodeRange) (merged []target.CodeRange) {
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b target.CodeRange) int { return cmp.Compare(a.Start, b.Start) }) {
		if last := len(merged) - 1; last >= 0 && r.Start <= merged[last].End {
			merged[last].End = max(merged[last].End, r.End)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}
