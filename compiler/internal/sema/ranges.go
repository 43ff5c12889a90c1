package sema

import (
	"cmp"
	"slices"

	"gtr/compiler/target"
)

// A codeRanges looks up where the code of functions lies, and remembers the answers, since
// each site and each round asks again. It may be used only if kernel.Code is not nil.
type codeRanges struct {
	kernel    *target.Kernel
	byPattern map[string][]target.CodeRange
	callers   []target.CodeRange
}

// matching returns the code of the functions that match a pattern of within().
func (c *codeRanges) matching(pattern string) ([]target.CodeRange, error) {
	if c.byPattern[pattern] == nil {
		found, err := c.kernel.Code.Ranges(pattern)
		if err != nil {
			return nil, err
		}
		c.byPattern[pattern] = disjoint(found)
	}
	return c.byPattern[pattern], nil
}

// tracepointCallers returns the kernel's code that leads from a raw tracepoint to its programs.
func (c *codeRanges) tracepointCallers() []target.CodeRange {
	if c.callers == nil {
		var all []target.CodeRange
		for _, pattern := range []string{"bpf_trace_run*", "__bpf_trace_*", "__traceiter_*"} {
			found, _ := c.kernel.Code.Ranges(pattern) // without them the stack is only shorter
			all = append(all, found...)
		}
		c.callers = disjoint(all)
	}
	return c.callers
}

// disjoint sorts ranges, and merges those that touch or overlap.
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
