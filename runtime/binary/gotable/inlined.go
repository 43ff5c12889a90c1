package gotable

import (
	"bytes"
	"sync"

	"gtr/runtime/internal/scan"
)

// An InlinedCall is one place where a function was inlined.
type InlinedCall struct {
	Func string
	// Address is an instruction that runs once for each call. If Doubtful is set, it may run
	// more or less often.
	Address  uint64
	Doubtful bool

	caller Func
	mark   uint64
}

// Line returns the source line that makes the call.
func (c InlinedCall) Line() int {
	_, line := c.caller.position(c.mark)
	return line
}

// InlinedCalls returns the inlined calls of the functions whose names are wanted.
func (t *Table) InlinedCalls(wanted func(name string) bool) (inlined []InlinedCall) {
	if t == nil {
		return nil
	}
	names, offset := map[uint64]string{}, 0
	for name := range bytes.SplitSeq(t.names, []byte{0}) {
		if len(name) <= scan.MaxString && wanted(string(name)) {
			names[uint64(offset)] = string(name)
		}
		offset += len(name) + 1
	}
	for i := uint64(0); i < t.count && len(names) > 0; i++ {
		f, last := t.function(i), int64(-1)
		table, calls := f.inlining()
		for r := range f.runs(table) {
			last = max(last, r.Value)
		}
		graph := sync.OnceValue(func() *flowGraph { return newFlowGraph(f) })
		for index := range min(uint64(last+1), f.End-f.Start, uint64(len(calls))) {
			if name, mark, found := f.inlinedCall(calls, index); found && names[name] != "" {
				entry, doubtful := mark, false
				if graph() != nil {
					entry, doubtful = graph().entry(int64(index), mark)
				}
				inlined = append(inlined, InlinedCall{names[name], entry, doubtful, f, mark})
			}
		}
	}
	return inlined
}
