package sema

import (
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// describe names t's type for a message, with its article.
func (b *builder) describe(t term) string {
	b.requireUsable(t)
	switch v := t.value.(type) {
	case known:
		return capture.Describe(v.Value)
	case *Node:
		return describeType(b.env.typeOf(v))
	case *record:
		return "a record"
	case arguments:
		return "args"
	case keyedAggregation:
		return "an aggregation"
	case goSlice:
		return "a Go slice"
	case inRegisters:
		return "a " + types.CName(v.typ)
	}
	return "a function"
}

func describeType(t types.Type) string {
	switch {
	case t.Kind == types.Int || t.Kind == types.Address:
		return "an " + t.Kind.String()
	case t.Kind != types.None:
		return "a " + t.Kind.String()
	case t.True || t.False:
		return "a boolean"
	}
	return "nil"
}

func isShort(at diag.Span) bool {
	const longest = 40
	return at.End-at.Start <= longest && !strings.Contains(at.Text(), "\n")
}

// quote returns a short expression's text for a message, as the user wrote it.
func quote(at diag.Span) string {
	if at = at.Original(); !isShort(at) {
		return "this value"
	}
	return "'" + at.Text() + "'"
}

// shortText returns an expression's text for a hint.
func shortText(at diag.Span) string {
	if !isShort(at) {
		return "x"
	}
	return at.Text()
}

// describeC is describe, with a pointer's C type.
func (b *builder) describeC(t term) string {
	if typ := b.runTimeType(t); typ.Kind == types.Pointer {
		return "a " + types.CName(&btf.Pointer{Target: typ.Target})
	}
	return b.describe(t)
}
