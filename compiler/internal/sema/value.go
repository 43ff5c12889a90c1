package sema

import (
	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// A value is what the checker knows of a Lua value. It is a *Node if the value exists at run time,
// and else one of the types below. Two values that are == are the same Lua value.
type value interface{ abstract() }

type (
	// known is a constant.
	known struct {
		capture.Value
		// fromSite is OpSiteName or OpFuncName if the constant is the result of site() or func().
		// Where the value is needed at run time, it is read from a table, so that many sites can
		// share one body.
		fromSite Op
	}

	// A closure is a function that was made inside the probe.
	closure struct {
		def   *syntax.Function
		scope *scope
		outer *capture.Function
	}

	// arguments is the args parameter.
	arguments struct{}

	// A keyedAggregation is a[key], where a is an aggregation.
	keyedAggregation struct {
		state *capture.State
		key   *Node
	}

	// An iterator is what ipairs or pairs returned.
	iterator struct {
		over    term
		indexed bool
	}

	// An unusable value causes an error if it is used. A script may pass it around until then.
	unusable struct{ problem, hint string }
)

func (*Node) abstract()            {}
func (known) abstract()            {}
func (*closure) abstract()         {}
func (arguments) abstract()        {}
func (keyedAggregation) abstract() {}
func (iterator) abstract()         {}
func (unusable) abstract()         {}
func (*record) abstract()          {}
func (inRegisters) abstract()      {}

// A term is a value, and the expression that gave it.
type term struct {
	value
	at diag.Span
}

func knownInt(n int64) known     { return known{Value: capture.Int(n)} }
func knownBool(b bool) known     { return known{Value: capture.Bool(b)} }
func knownString(s string) known { return known{Value: capture.String(s)} }

func intNode(n int64) *Node {
	return &Node{Op: OpConst, Type: types.Integer(), Const: capture.Int(n)}
}

// constant returns the value of v, if it can have only one on this path.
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

func (b *builder) isNil(t term) bool {
	v, ok := b.env.constant(t.value)
	return ok && v == nil
}

// requireUsable fails if t is an unusable value.
func (b *builder) requireUsable(t term) {
	if bad, ok := t.value.(unusable); ok {
		b.skipResult(t)
		fail(t.at, bad.hint, "%s", bad.problem)
	}
}

// runTimeType returns the type of a node, or of a constant other than a table or a function. For
// anything else it returns the empty type.
func (b *builder) runTimeType(t term) types.Type {
	b.requireUsable(t)
	switch v := t.value.(type) {
	case *Node:
		return b.env.typeOf(v)
	case known:
		if _, isTable := v.Value.(*capture.Table); !isTable {
			typ, _ := capture.TypeOf(v.Value)
			return typ
		}
	}
	return types.Type{}
}
