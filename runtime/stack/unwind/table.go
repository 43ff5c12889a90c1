// Package unwind makes, from a program's or library's own description of its
// frames, the table by which BPF programs walk stacks through its code.
package unwind

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gtr/compiler/object"
	"gtr/runtime/binary/symbol"
)

// A Row's rule holds from its offset in the file up to the next row's.
type Row struct {
	Offset uint32
	Rule   object.Rule
}

// maxRows bounds what one file can cost. A web browser has about half as many.
const maxRows = object.MaxNodes * object.NodeRows / 2

// Table returns a file's rows, of which the first is at offset 0. Code that is not
// described, or whose description is damaged, is walked by frame pointers. If
// ctx ends, the table is short.
func Table(ctx context.Context, b *symbol.Binary) []Row {
	if b.Arch == nil {
		return []Row{{Rule: object.RuleUnknown}}
	}
	t := newBuilder(ctx, b.Arch.Name == "amd64", b.Segments())
	t.readEHFrame(b.EHFrame())
	if t.lacksGo(b) {
		t.readGo(b)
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

	// Of the function being added: its addresses, and what makes offsets of them.
	start, end, bias uint64
}

// A function has the builder's rows from first up to last, and ends at an offset.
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

func (t *builder) isSpent() bool { return len(t.rows) >= maxRows || t.ctx.Err() != nil }

// function adds the rows that describe gives, unless it fails or the addresses are not code.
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

// longestPadding is the widest gap that keeps the rule before it. That also covers
// the system call in glibc's clone, which is left out for the child's sake.
const longestPadding = 15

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
