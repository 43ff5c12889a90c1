package gotable

import (
	"bytes"
	"strings"
	"sync"

	"gtr/runtime/binary/instruction"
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
	// Both maps go from the offset of a name. For a pointer's method, wrapped has the name of the value's.
	names, wrapped, offset := map[uint64]string{}, map[uint64]string{}, 0
	for name := range bytes.SplitSeq(t.names, []byte{0}) {
		if len(name) <= scan.MaxString {
			if wanted(string(name)) {
				names[uint64(offset)] = string(name)
			}
			if method := ofValue(name); method != "" && wanted(method) {
				wrapped[uint64(offset)] = method
			}
		}
		offset += len(name) + 1
	}
	for i := uint64(0); i < t.count && len(names)+len(wrapped) > 0; i++ {
		f, last := t.function(i), int64(-1)
		table, calls := f.inlining()
		for r := range f.runs(table) {
			last = max(last, r.Value)
		}
		if method := wrapped[f.field(funcName)]; method != "" && last < 0 {
			for _, at := range f.absorbedCall(method) {
				inlined = append(inlined, InlinedCall{method, at, false, f, at})
			}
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

// ofValue turns the name pkg.(*T).M into pkg.T.M. It returns "" for any other name.
func ofValue(name []byte) string {
	pkg, rest, isPointers := bytes.Cut(name, []byte(".(*"))
	if receiver, method, found := bytes.Cut(rest, []byte(").")); isPointers && found {
		return string(pkg) + "." + string(receiver) + "." + string(method)
	}
	return ""
}

// absorbedCall returns the return instructions of a wrapper whose method has left no trace in it.
//
// An interface calls a value's method through a wrapper that takes a pointer. A method that only
// returns a field becomes one load there, which the compiler gives the wrapper's own source
// position. Such a wrapper calls runtime.panicwrap for a nil pointer, and nothing outside the runtime.
func (f Func) absorbedCall(method string) (returns []uint64) {
	code, whole := f.table.file.DecodeRange(f.Start, f.End-f.Start)
	isWrapper := false
	for _, i := range code {
		switch i.Flow {
		case instruction.Return:
			returns = append(returns, i.Address)
		case instruction.CallIndirect, instruction.JumpIndirect:
			return nil
		case instruction.Call, instruction.Jump:
			callee, found := f.table.around(i.Target)
			if !found || callee.Start != f.Start && (callee.Name() == method || !strings.HasPrefix(callee.Name(), "runtime.")) {
				return nil
			}
			isWrapper = isWrapper || callee.Name() == "runtime.panicwrap"
		}
	}
	if !whole || !isWrapper {
		return nil
	}
	return returns
}
