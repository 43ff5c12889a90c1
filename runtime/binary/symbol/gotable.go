package symbol

import (
	"iter"
	"sort"
	"strings"

	"gtr/runtime/internal/scan"
)

// A goTable is the table of functions that the runtime of Go 1.18 or later reads,
// and that stripping therefore keeps. Its layout is in runtime/symtab.go.
type goTable struct {
	old                              bool // Go 1.18 or 1.19
	quantum, count, text             uint64
	names, units, files, runs, funcs []byte
	funcData                         []byte // nil if it could not be found
}

func (t *goTable) start(index uint64) uint64 {
	return t.text + scan.At(t.funcs, 8*index).Fixed(4)
}

// A goFunc is the runtime's record of one function.
type goFunc struct {
	table      *goTable
	start, end uint64
	record     []byte
}

// The offsets of a record's fields.
const (
	funcEntry    = 0
	funcName     = 4
	funcStack    = 16
	funcFile     = 20
	funcLine     = 24
	funcRunCount = 28
	funcUnit     = 32
	funcSize118  = 40
	funcSize     = 44
)

func (t *goTable) function(index uint64) goFunc {
	return goFunc{t, t.start(index), t.start(index + 1), scan.At(t.funcs, scan.At(t.funcs, 8*index+4).Fixed(4)).Rest}
}

func (t *goTable) around(address uint64) (goFunc, bool) {
	next := uint64(sort.Search(int(t.count)+1, func(i int) bool { return t.start(uint64(i)) > address }))
	if next == 0 || next > t.count {
		return goFunc{}, false
	}
	// Go's own linker lists the C code that it links too, with no tables.
	f := t.function(next - 1)
	return f, f.field(funcStack) != 0
}

func (t *goTable) has(address uint64) bool {
	_, found := t.around(address)
	return found
}

func (t *goTable) functions() []Function {
	all := make([]Function, 0, t.count)
	for i := range t.count {
		if f := t.function(i); f.field(funcStack) != 0 && f.start < f.end {
			all = append(all, Function{Symbol: f.name(), Address: f.start, Size: f.end - f.start, global: true})
		}
	}
	return all
}

func (f goFunc) field(offset uint64) uint64 {
	return scan.At(f.record, offset).Fixed(4)
}

func (f goFunc) name() string {
	return textAt(f.table.names, f.field(funcName))
}

// A Run is the instructions from Start up to End, for which a table has one Value.
type Run struct {
	Start, End uint64
	Value      int64
}

// runs decodes the table at an offset: pairs of a change of value and a length.
func (f goFunc) runs(offset uint64) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		c := scan.At(f.table.runs, offset)
		for r := (Run{End: f.start, Value: -1}); offset != 0 && r.End < f.end; {
			change := c.LEB()
			if change == 0 && r.End != f.start || c.Overrun {
				return
			}
			r = Run{r.End, r.End + c.LEB()*f.table.quantum, r.Value + (int64(change>>1) ^ -int64(change&1))}
			if r.End <= r.Start || !yield(r) {
				return
			}
		}
	}
}

func (f goFunc) valueAt(table, address uint64) int64 {
	for r := range f.runs(table) {
		if address < r.End {
			return r.Value
		}
	}
	return -1
}

// size is that of a record's fixed part, which the offsets of its further tables follow.
func (f goFunc) size() uint64 {
	if f.table.old {
		return funcSize118
	}
	return funcSize
}

// inlining returns the table that gives each instruction's inlined call, and the calls.
func (f goFunc) inlining() (table uint64, calls []byte) {
	const tableIndex, callsIndex = 2, 3
	size := f.size()
	tables, data := f.field(funcRunCount), scan.At(f.record, size-1).Fixed(1)
	if tables <= tableIndex || data <= callsIndex {
		return 0, nil
	}
	return f.field(size + 4*tableIndex), scan.At(f.table.funcData, f.field(size+4*(tables+callsIndex))).Rest
}

// inlinedCall returns the offset of a call's name, and an instruction that has its line.
func (f goFunc) inlinedCall(calls []byte, index uint64) (name, parent uint64, found bool) {
	size, nameAt := uint64(16), uint64(4)
	if f.table.old {
		size, nameAt = 20, 12
	}
	c := scan.At(calls, index*size+nameAt)
	name, parent = c.Fixed(4), f.start+c.Fixed(4)
	return name, parent, !c.Overrun && name < uint64(len(f.table.names)) && parent < f.end
}

func (f goFunc) position(address uint64) (file string, line int) {
	index := f.valueAt(f.field(funcFile), address)
	if index < 0 {
		return "", 0
	}
	name := scan.At(f.table.units, 4*(f.field(funcUnit)+uint64(index))).Fixed(4)
	return textAt(f.table.files, name), int(max(f.valueAt(f.field(funcLine), address), 0))
}

func (f goFunc) frames(address uint64) (frames []Frame) {
	table, calls := f.inlining()
	for {
		frame := Frame{Func: f.name()}
		frame.File, frame.Line = f.position(address)
		if index := f.valueAt(table, address); index >= 0 && len(frames) < maxInlining {
			if name, parent, found := f.inlinedCall(calls, uint64(index)); found {
				frame.Func, frame.Inlined, address = textAt(f.table.names, name), true, parent
			} else {
				frame.File, frame.Line = "", 0 // they are those of another function
			}
		}
		if frames = append(frames, frame); !frame.Inlined {
			return frames
		}
	}
}

// IsGo reports whether an address is in code that Go's runtime manages.
func (b *Binary) IsGo(address uint64) bool {
	defer guard(nil)()
	return b.goTable() != nil && b.goTable().has(address)
}

// GoStack returns how far below its value at the entry the stack pointer is,
// throughout the Go function around an address.
func (b *Binary) GoStack(address uint64) (runs []Run) {
	defer guard(nil)()
	if !b.IsGo(address) {
		return nil
	}
	f, _ := b.goTable().around(address)
	for r := range f.runs(f.field(funcStack)) {
		runs = append(runs, r)
	}
	return runs
}

// GoRestartEnd returns the end of the sequence around an address that Go runs again from its
// start if it preempts a goroutine there, or 0. Only its last instruction changes more than the
// assembler's scratch register.
func (b *Binary) GoRestartEnd(address uint64) uint64 {
	defer guard(nil)()
	const restart1, restart2 = -3, -4 // which neighbouring sequences take in turn
	if !b.IsGo(address) {
		return 0
	}
	f, _ := b.goTable().around(address)
	if f.field(funcRunCount) == 0 {
		return 0
	}
	for r := range f.runs(f.field(f.size())) {
		if r.Start <= address && address < r.End && (r.Value == restart1 || r.Value == restart2) {
			return r.End
		}
	}
	return 0
}

// IsGoAssembly reports whether an address is in Go code that was written by hand,
// which takes its arguments on the stack and may use any register.
func (b *Binary) IsGoAssembly(address uint64) bool {
	return strings.HasSuffix(b.goFile(address), ".s")
}

// IsGoWrapper reports whether an address is in a function that the compiler made,
// and that only passes its call on.
func (b *Binary) IsGoWrapper(address uint64) bool {
	return b.goFile(address) == "<autogenerated>"
}

func (b *Binary) goFile(address uint64) (file string) {
	defer guard(nil)()
	if b.IsGo(address) {
		f, _ := b.goTable().around(address)
		file, _ = f.position(f.start)
	}
	return file
}
