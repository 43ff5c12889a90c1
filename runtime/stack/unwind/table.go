// Package unwind builds the table with which BPF programs walk stacks through one program or
// library.
//
// It reads .eh_frame and .debug_frame, uses Go's own tables for Go code, and on x86-64 inspects the prologues
// of code that neither describes. Each row is reduced to a 32-bit rule, and the rows are
// arranged as a search tree of fixed-size nodes. A Walk applies the same rules on the host, to a
// stack that perf has copied. The package makes no system calls.
//
// It may import symbol, callframe and the compiler's object package.
package unwind

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gtr/compiler/object"
	"gtr/runtime/binary/callframe"
	"gtr/runtime/binary/symbol"
)

// A Row gives the rule for the code from its file offset up to the next row's.
type Row struct {
	Offset uint32
	Rule   object.Rule
}

// maxRows bounds what one file can cost. A web browser has about half as many.
const maxRows = object.MaxNodes * object.NodeRows / 2

// Table returns a file's rows, the first of which is at offset 0. Code that is not described,
// or whose description is damaged, is walked by frame pointers. If ctx is cancelled, the table
// is incomplete.
func Table(ctx context.Context, b *symbol.Binary) []Row {
	if b.Arch == nil {
		return []Row{{Rule: object.RuleUnknown}}
	}
	t := newBuilder(ctx, b.Arch.Name == "amd64", b.Segments())
	t.readEHFrame(b.EHFrame())
	if t.lacksGo(b) {
		t.readGo(b)
	} else if data, _ := b.Section(".debug_frame"); data != nil {
		// Code that is built with -g and -fno-asynchronous-unwind-tables is described only there.
		t.readEHFrame(callframe.Section{Data: data, IsDebug: true})
	}
	if t.amd64 {
		t.readUndescribed(b)
	}
	return t.finish()
}

// A builder gathers the rows of functions, which come in any order.
type builder struct {
	ctx       context.Context
	amd64     bool
	code      []symbol.Segment
	rows      []Row
	functions []function

	// start and end are the addresses of the function being added. Adding bias to an address
	// gives its file offset.
	start, end, bias uint64
}

// A function is the code between two file offsets. Its rows are builder.rows[first:last].
type function struct {
	start, end  uint32
	first, last int
}

func newBuilder(ctx context.Context, amd64 bool, segments []symbol.Segment) *builder {
	code := slices.DeleteFunc(segments, func(s symbol.Segment) bool {
		return !s.IsCode || s.Offset > math.MaxUint32 || s.Size > math.MaxUint32-s.Offset || s.Address > math.MaxInt64
	})
	return &builder{ctx: ctx, amd64: amd64, code: code}
}

func (t *builder) mustStop() bool { return len(t.rows) >= maxRows || t.ctx.Err() != nil }

// function calls describe to add the rows of one function. It drops them if describe fails,
// and does nothing if the addresses are not code.
func (t *builder) function(start, size uint64, describe func() bool) {
	i := slices.IndexFunc(t.code, func(s symbol.Segment) bool { return start-s.Address < s.Size })
	if i < 0 {
		return
	}
	segment, first := t.code[i], len(t.rows)
	t.start, t.bias = start, segment.Offset-segment.Address
	t.end = start + min(size, segment.Address+segment.Size-start)
	if !describe() || len(t.rows) == first {
		t.rows = t.rows[:first]
		return
	}
	t.functions = append(t.functions, function{t.rows[first].Offset, uint32(t.end + t.bias), first, len(t.rows)})
}

// add gives the current function a rule from an address on. Addresses must rise.
func (t *builder) add(address uint64, rule object.Rule) {
	if t.start <= address && address < t.end && len(t.rows) < maxRows {
		t.rows = append(t.rows, Row{uint32(address + t.bias), rule})
	}
}

func (t *builder) sortFunctions() {
	slices.SortStableFunc(t.functions, func(a, b function) int { return cmp.Compare(a.start, b.start) })
}

// longestPadding is the widest gap between functions that keeps the rule before it. Such a gap
// is usually padding. It also covers the system call in glibc's clone, which glibc leaves
// undescribed because the child returns from it on another stack.
const longestPadding = 15

// finish merges the functions' rows into one table, without overlaps or repeated rules.
func (t *builder) finish() []Row {
	t.sortFunctions()
	table := append(make([]Row, 0, len(t.rows)+1), Row{Rule: object.RuleFramePointer})
	put := func(row Row) {
		if table[len(table)-1].Offset == row.Offset {
			table = table[:len(table)-1]
		}
		if len(table) == 0 || table[len(table)-1].Rule != row.Rule {
			table = append(table, row)
		}
	}
	var end uint32
	for _, f := range t.functions {
		if f.start < end {
			continue
		}
		if f.start-end > longestPadding {
			put(Row{end, object.RuleFramePointer})
		}
		for _, row := range t.rows[f.first:f.last] {
			put(row)
		}
		end = f.end
	}
	put(Row{end, object.RuleFramePointer})
	return table
}
