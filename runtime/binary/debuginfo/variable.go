package debuginfo

import (
	"debug/dwarf"
	"strings"

	"github.com/cilium/ebpf/btf"
	"github.com/go-delve/delve/pkg/dwarf/op"

	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/binary/symname"
	"gtr/runtime/internal/scan"
)

// VariableType returns the type of a user program's variable, given its symbol's name and value, or
// nil. Static variables may share a name, so it prefers the one at that address. Failing that it
// takes one that has no address, such as the declaration of a library's variable.
func (debug *Debug) VariableType(name string, address uint64) btf.Type {
	defer guard.Recover(nil)()
	d, err := debug.load()
	if err != nil {
		return nil
	}
	word := symname.LastWord(name)
	var declared *dwarf.Entry
	for _, u := range d.unitsMentioning([]string{word}) {
		for _, e := range u.outline().variables {
			if own := nameOf(d.declaration(e)); own != word && own != name {
				continue
			}
			switch at, isPlaced := (scope{data: d, unit: u}).staticAddress(e); {
			case isPlaced && at == address:
				return d.variableType(e)
			case !isPlaced && declared == nil && strings.HasSuffix("::"+d.qualifiedName(e), "::"+name):
				declared = e
			}
		}
	}
	if declared == nil {
		return nil
	}
	return d.variableType(declared)
}

// variableType takes the type from a definition if it has one, since only that knows the length of
// an array that is declared without it.
func (d *debugData) variableType(e *dwarf.Entry) btf.Type {
	if e.Val(dwarf.AttrType) == nil {
		e = d.declaration(e)
	}
	return d.types.of(e)
}

// staticAddress returns a global variable's address, or its offset in the thread's block.
func (s scope) staticAddress(variable *dwarf.Entry) (address uint64, found bool) {
	expression, _ := variable.Val(dwarf.AttrLocation).([]byte)
	switch c := (scan.Cursor{Rest: expression}); op.Opcode(c.Fixed(1)) {
	case op.DW_OP_addr, op.DW_OP_const8u:
		return c.Fixed(8), true
	case op.DW_OP_const4u:
		return c.Fixed(4), true
	case opIndexedAddress, opOldIndexedAddress:
		return s.lists().address(c.LEB()), true
	}
	return 0, false
}
