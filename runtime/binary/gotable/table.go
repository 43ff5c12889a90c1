// Package gotable reads the function table (pclntab) of a Go program. The runtime needs that
// table, so stripping keeps it. Its layout is defined in Go's runtime/symtab.go.
//
// debug/gosym reads only names and lines from it. Probes and unwinding also need stack depths,
// inlined calls and restartable sequences. The table is read in place from the mapped file.
// Has, StackDepths, IsPlainAssembly, RestartEnd and SourceFile protect themselves against a
// damaged file; callers of the rest need package guard.
//
// It may import elffile, instruction and the internal helpers.
package gotable

import (
	"iter"
	"slices"
	"sort"

	"gtr/runtime/binary/elffile"
	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/binary/internal/source"
	"gtr/runtime/internal/scan"
)

// A Table is the function table of a program built by Go 1.18 or later. A nil Table has no
// functions.
type Table struct {
	file    *elffile.File
	old     bool   // from Go 1.18 or 1.19, whose records are laid out differently
	quantum uint64 // the unit of code lengths in the pc-value tables
	count   uint64 // of functions
	text    uint64 // the address that functions' offsets count from
	// These are the runtime's funcnametab, cutab, filetab, pctab and pclntable.
	names, units, files, runs, funcs []byte
	funcData                         []byte // the runtime's gofunc; nil if it could not be found
}

func (t *Table) start(index uint64) uint64 {
	return t.text + scan.At(t.funcs, 8*index).Fixed(4)
}

// A Func is the runtime's record of one function, whose code runs from Start up to End.
type Func struct {
	table      *Table
	Start, End uint64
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

func (t *Table) function(index uint64) Func {
	return Func{t, t.start(index), t.start(index + 1), scan.At(t.funcs, scan.At(t.funcs, 8*index+4).Fixed(4)).Rest}
}

// around returns the Go function that contains an address.
func (t *Table) around(address uint64) (Func, bool) {
	if t == nil {
		return Func{}, false
	}
	next := uint64(sort.Search(int(t.count)+1, func(i int) bool { return t.start(uint64(i)) > address }))
	if next == 0 || next > t.count {
		return Func{}, false
	}
	// Go's own linker also lists the C functions that it links. Those have no stack depth
	// table.
	f := t.function(next - 1)
	return f, f.field(funcStack) != 0
}

// Has reports whether an address is in code that Go's runtime manages.
func (t *Table) Has(address uint64) bool {
	defer guard.Recover(nil)()
	_, found := t.around(address)
	return found
}

// Functions visits the Go functions in order of address.
func (t *Table) Functions(yield func(Func) bool) {
	for i := uint64(0); t != nil && i < t.count; i++ {
		if f := t.function(i); f.field(funcStack) != 0 && f.Start < f.End && !yield(f) {
			return
		}
	}
}

func (f Func) field(offset uint64) uint64 {
	return scan.At(f.record, offset).Fixed(4)
}

// Name returns the function's name, with its package path.
func (f Func) Name() string {
	return scan.StringAt(f.table.names, f.field(funcName))
}

// A Run is a range of instructions, from Start up to End, for which a pc-value table has one
// Value.
type Run struct {
	Start, End uint64
	Value      int64
}

// runs decodes the pc-value table at an offset. The table is a list of varint pairs: the
// zigzag-encoded change in the value, and the length of the code that has the new value.
// Offset 0 means that there is no table.
func (f Func) runs(offset uint64) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		c := scan.At(f.table.runs, offset)
		for r := (Run{End: f.Start, Value: -1}); offset != 0 && r.End < f.End; {
			change := c.LEB()
			if change == 0 && r.End != f.Start || c.Overrun {
				return
			}
			r = Run{r.End, r.End + c.LEB()*f.table.quantum, r.Value + (int64(change>>1) ^ -int64(change&1))}
			if r.End <= r.Start || !yield(r) {
				return
			}
		}
	}
}

func (f Func) valueAt(table, address uint64) int64 {
	for r := range f.runs(table) {
		if address < r.End {
			return r.Value
		}
	}
	return -1
}

// size returns the size of the fixed part of a record. The offsets of the function's pcdata
// and funcdata tables follow that part.
func (f Func) size() uint64 {
	if f.table.old {
		return funcSize118
	}
	return funcSize
}

// inlining returns the offset of the pc-value table that gives the inlined call of each
// instruction, and the array that describes those calls.
func (f Func) inlining() (table uint64, calls []byte) {
	const tableIndex, callsIndex = 2, 3
	size := f.size()
	tables, data := f.field(funcRunCount), scan.At(f.record, size-1).Fixed(1)
	if tables <= tableIndex || data <= callsIndex {
		return 0, nil
	}
	return f.field(size + 4*tableIndex), scan.At(f.table.funcData, f.field(size+4*(tables+callsIndex))).Rest
}

// inlinedCall returns the offset of an inlined function's name, and the call's mark: an
// instruction whose source position is that of the call.
func (f Func) inlinedCall(calls []byte, index uint64) (name, parent uint64, found bool) {
	size, nameAt := uint64(16), uint64(4)
	if f.table.old {
		size, nameAt = 20, 12
	}
	c := scan.At(calls, index*size+nameAt)
	name, parent = c.Fixed(4), f.Start+c.Fixed(4)
	return name, parent, !c.Overrun && name < uint64(len(f.table.names)) && parent < f.End
}

func (f Func) position(address uint64) (file string, line int) {
	index := f.valueAt(f.field(funcFile), address)
	if index < 0 {
		return "", 0
	}
	name := scan.At(f.table.units, 4*(f.field(funcUnit)+uint64(index))).Fixed(4)
	return scan.StringAt(f.table.files, name), int(max(f.valueAt(f.field(funcLine), address), 0))
}

// Frames returns the function and the inlined calls that contain an instruction, innermost
// first. It returns none for an address that is not in Go code.
func (t *Table) Frames(address uint64) (frames []source.Frame) {
	f, found := t.around(address)
	if !found {
		return nil
	}
	table, calls := f.inlining()
	for {
		frame := source.Frame{Func: f.Name()}
		frame.File, frame.Line = f.position(address)
		if index := f.valueAt(table, address); index >= 0 && len(frames) < source.MaxInlining {
			if name, parent, found := f.inlinedCall(calls, uint64(index)); found {
				frame.Func, frame.Inlined, address = scan.StringAt(f.table.names, name), true, parent
			} else {
				frame.File, frame.Line = "", 0 // they belong to an inlined function whose name is unknown
			}
		}
		if frames = append(frames, frame); !frame.Inlined {
			return frames
		}
	}
}

// StackDepths returns, for the whole function around an address, how far the stack pointer is
// below its value at the entry.
func (t *Table) StackDepths(address uint64) []Run {
	defer guard.Recover(nil)()
	if f, found := t.around(address); found {
		return slices.Collect(f.runs(f.field(funcStack)))
	}
	return nil
}

// IsPlainAssembly reports whether the function around an address is written in assembly, and changes the stack
// pointer only in the ways that StackDepths describes.
func (t *Table) IsPlainAssembly(address uint64) bool {
	defer guard.Recover(nil)()
	const writesSP, isAssembly = 1 << 1, 1 << 2
	f, found := t.around(address)
	return found && scan.At(f.record, f.size()-3).Fixed(1)&(writesSP|isAssembly) == isAssembly
}

// RestartEnd returns the end of the restartable sequence around an address, or 0 if there is
// none. When Go preempts a goroutine inside such a sequence, it resumes it at the sequence's
// start. All instructions but the last change only the assembler's scratch register.
func (t *Table) RestartEnd(address uint64) uint64 {
	defer guard.Recover(nil)()
	const restart1, restart2 = -3, -4 // adjacent sequences alternate between these values
	f, found := t.around(address)
	if !found || f.field(funcRunCount) == 0 {
		return 0
	}
	for r := range f.runs(f.field(f.size())) {
		if r.Start <= address && address < r.End && (r.Value == restart1 || r.Value == restart2) {
			return r.End
		}
	}
	return 0
}

// SourceFile returns the file that defines the function around an address, or "".
func (t *Table) SourceFile(address uint64) (file string) {
	defer guard.Recover(nil)()
	if f, found := t.around(address); found {
		file, _ = f.position(f.Start)
	}
	return file
}
