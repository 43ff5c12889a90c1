package sema

import (
	"fmt"
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// A value is what the checker knows of a Lua value: a *Node if it exists at run
// time, else one of the types below. Values that are == are the same value.
type value interface{ abstract() }

type (
	// known is a constant.
	known struct {
		capture.Value
		// fromSite is OpSiteName or OpFuncName for what those give. Reading it at
		// run time lets many sites share one body.
		fromSite Op
	}

	// A closure is a function that was made inside the probe.
	closure struct {
		def   *syntax.Function
		scope *scope
		outer *capture.Function
	}

	// arguments is args.
	arguments struct{}

	// A bucket is a[key], where a is an aggregation.
	bucket struct {
		state *capture.State
		key   *Node
	}

	// An iterator is what ipairs or pairs returned.
	iterator struct {
		over    term
		indexed bool
	}

	// An unusable value is an error once it is used. Until then it does no harm.
	unusable struct{ problem, hint string }
)

func (*Node) abstract()       {}
func (known) abstract()       {}
func (*closure) abstract()    {}
func (arguments) abstract()   {}
func (bucket) abstract()      {}
func (iterator) abstract()    {}
func (unusable) abstract()    {}
func (*record) abstract()     {}
func (inRegisters) abstract() {}

// A term is a value, and the expression that gave it.
type term struct {
	value
	at diag.Span
}

// A list is the values of a call or of several expressions.
type list struct {
	terms []term
	// count is how many of the terms are there, if that is known only at run time.
	// The others are nil.
	count value
}

func (l list) length() value {
	if l.count == nil {
		return knownInt(int64(len(l.terms)))
	}
	return l.count
}

// prepend returns l with terms before it.
func (c *checker) prepend(l list, terms ...term) list {
	if l.count != nil && len(terms) > 0 {
		at := terms[0].at
		l.count = c.word(OpAdd, at, c.node(term{l.count, at}), intNode(int64(len(terms))))
	}
	return list{slices.Concat(terms, l.terms), l.count}
}

// skip returns l without its first n terms.
func (c *checker) skip(l list, n int) list {
	if n >= len(l.terms) {
		return list{}
	}
	if at := l.terms[0].at; l.count != nil {
		l.count = c.word(OpMax, at, c.word(OpSub, at, c.node(term{l.count, at}), intNode(int64(n))), intNode(0))
	}
	return list{l.terms[n:], l.count}
}

func single(v value, at diag.Span) list { return list{terms: []term{{v, at}}} }

// get returns term i, or nil at the place given.
func (l list) get(i int, at diag.Span) term {
	if i < len(l.terms) {
		return l.terms[i]
	}
	return term{known{}, at}
}

func knownInt(n int64) known     { return known{Value: capture.Int(n)} }
func knownBool(b bool) known     { return known{Value: capture.Bool(b)} }
func knownString(s string) known { return known{Value: capture.String(s)} }

func intNode(n int64) *Node {
	return &Node{Op: OpConst, Type: types.Integer(), Const: capture.Int(n)}
}

// constant returns the only value that v can have here.
func (e *env) constant(v value) (capture.Value, bool) {
	switch v := v.(type) {
	case known:
		return v.Value, true
	case *Node:
		if tag, fixed := e.typeOf(v).FixedTag(); fixed && tag != types.TagPayload {
			return [...]capture.Value{capture.Bool(false), capture.Bool(true), nil}[tag], true
		}
	}
	return nil, false
}

// constantOf returns v if it is a constant of type T.
func constantOf[T capture.Value](v value) (T, bool) {
	k, _ := v.(known)
	result, ok := k.Value.(T)
	return result, ok
}

func (c *checker) isNil(t term) bool {
	v, ok := c.env.constant(t.value)
	return ok && v == nil
}

// materialize returns v as a run-time value, as it stands in e, or says why it
// cannot be one. It tells seen of each record that it copies.
func (c *checker) materialize(e *env, v value, seen func(*record)) (*Node, *unusable) {
	switch v := v.(type) {
	case *Node:
		if narrowed := e.facts.get(v); narrowed != nil {
			return &Node{Op: OpNarrow, Type: *narrowed, Args: []*Node{v}}, nil
		}
		return v, nil
	case known:
		return c.materializeConstant(v)
	case *record:
		return c.materializeRecord(e, v, seen)
	case unusable:
		return nil, &v
	case arguments:
		return nil, &unusable{"args cannot be kept as a whole", "take the arguments that you need: {fd = args.fd}"}
	case bucket:
		return nil, &unusable{"a probe cannot read an aggregation", aggregationHint}
	case goSlice:
		return nil, &unusable{"a Go slice cannot be used as a whole", "take its length with #s, and its elements with s[i], from 0"}
	case inRegisters:
		return nil, &unusable{types.CName(v.typ) + " is passed by value, and cannot be used as a whole", "read its fields or elements"}
	}
	return nil, &unusable{"a function cannot be used as a value in a probe", "a probe can only call functions that are known when it is compiled"}
}

const aggregationHint = "probes only :add to it; read it in host code, or use map() or shared{}"

func (c *checker) materializeConstant(k known) (*Node, *unusable) {
	if k.fromSite != OpConst {
		return &Node{Op: k.fromSite, Type: types.Text(c.longestName[k.fromSite])}, nil
	}
	t, err := capture.TypeOf(k.Value)
	if err == nil {
		return &Node{Op: OpConst, Type: t, Const: k.Value}, nil
	}
	switch v := k.Value.(type) {
	case capture.Float:
		return nil, &unusable{"a probe has no numbers with a fraction", "scale to a smaller unit and use //"}
	case *capture.State:
		if v.Kind.IsAggregation() {
			return nil, &unusable{"a probe cannot read an aggregation", aggregationHint}
		}
		return nil, &unusable{fmt.Sprintf("'%s' is %s, and cannot be used as a whole", v.Name, capture.Describe(v)), "index it"}
	case capture.Builtin:
		if v == "probe" {
			return nil, &unusable{"a function cannot be used as a value in a probe", "bpftrace's probe is site()"}
		}
		return nil, &unusable{"a function cannot be used as a value in a probe", "to call it, add (): " + string(v) + "()"}
	case *capture.Function:
		return nil, &unusable{"a function cannot be used as a value in a probe", "to call it, add ()"}
	}
	return nil, &unusable{problem: err.Error()}
}

// node returns t as a run-time value.
func (c *checker) node(t term) *Node {
	n, problem := c.materialize(c.env, t.value, nil)
	if problem != nil {
		c.fail(t.at, problem.hint, "%s", problem.problem)
	}
	return n
}

// usable stops at a value that is an error to use.
func (c *checker) usable(t term) {
	if bad, ok := t.value.(unusable); ok {
		c.fail(t.at, bad.hint, "%s", bad.problem)
	}
}

// runTimeType returns the type of a node or a constant that is no table or
// function, and the empty type for all else.
func (c *checker) runTimeType(t term) types.Type {
	c.usable(t)
	switch v := t.value.(type) {
	case *Node:
		return c.env.typeOf(v)
	case known:
		if _, isTable := v.Value.(*capture.Table); !isTable {
			typ, _ := capture.TypeOf(v.Value)
			return typ
		}
	}
	return types.Type{}
}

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
