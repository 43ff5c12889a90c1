package sema

import (
	"slices"

	"gtr/dsl/diag"
)

// A list is the values of a call or of several expressions.
type list struct {
	terms []term
	// count is the number of terms that are present, if that is known only at run time, and else
	// nil. The terms beyond the count have the value nil.
	count value
}

func (l list) length() value {
	if l.count == nil {
		return knownInt(int64(len(l.terms)))
	}
	return l.count
}

// prepend returns l with terms before it.
func (b *builder) prepend(l list, terms ...term) list {
	if l.count != nil && len(terms) > 0 {
		at := terms[0].at
		l.count = b.word(OpAdd, at, b.node(term{l.count, at}), intNode(int64(len(terms))))
	}
	return list{slices.Concat(terms, l.terms), l.count}
}

// skip returns l without its first n terms.
func (b *builder) skip(l list, n int) list {
	if n >= len(l.terms) {
		return list{}
	}
	if at := l.terms[0].at; l.count != nil {
		l.count = b.word(OpMax, at, b.word(OpSub, at, b.node(term{l.count, at}), intNode(int64(n))), intNode(0))
	}
	return list{l.terms[n:], l.count}
}

func single(v value, at diag.Span) list { return list{terms: []term{{v, at}}} }

// get returns term i. If there is none, it returns Lua's nil with the position at.
func (l list) get(i int, at diag.Span) term {
	if i < len(l.terms) {
		return l.terms[i]
	}
	return term{known{}, at}
}
