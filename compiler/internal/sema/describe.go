package sema

import (
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// describe names t's type for a message, with its article.
func (c *checker) describe(t term) string {
	c.usable(t)
	switch v := t.value.(type) {
	case known:
		return capture.Describe(v.Value)
	case *Node:
		return describeType(c.env.typeOf(v))
	case *record:
		return "a record"
	case arguments:
		return "args"
	case bucket:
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

// quote returns a short expression's text for a message.
func quote(at diag.Span) string {
	if !isShort(at) {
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
