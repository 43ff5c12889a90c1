package sema

import (
	"fmt"

	"gtr/compiler/capture"
	"gtr/compiler/types"
)

// requirePresent causes a fault if t is nil or false, and refuses a t that may be true. Use completes the
// message "it cannot be ...".
func (b *builder) requirePresent(t term, use string) {
	typ := b.runTimeType(t)
	if typ.True {
		fail(t.at, "test it first", "%s may be true here, which cannot be %s", quote(t.at), use)
	}
	absent := "nil"
	if typ.False {
		absent = "nil or false"
	}
	problem := fmt.Sprintf("%s was %s, and cannot be %s", quote(t.at), absent, use)
	if t.at.IsTranslated() { // That language has no nil.
		problem = fmt.Sprintf("%s met a NULL pointer or a failed read", quote(t.at))
	}
	b.faultIf(t, false, problem)
}

// integer returns t, which must be an integer. Role names it in a message.
func (b *builder) integer(t term, role string) *Node {
	typ := b.runTimeType(t)
	if _, isFloat := constantOf[capture.Float](t.value); isFloat {
		fail(t.at, "a probe has only integers; scale to a smaller unit and use //", "%s has a fraction", role)
	}
	n, isNode := t.value.(*Node)
	switch {
	case typ.Is(types.Int):
	case isNode && (typ.Kind == types.Int || typ.Kind == types.None) && !typ.True && (n.nilChecked || b.catch != nil):
		b.requirePresent(t, "used as an integer")
	case typ.Kind == types.Int && typ.True:
		fail(t.at, "compare it instead", "%s may be a boolean, and %s must be an integer", quote(t.at), role)
	case typ.Kind == types.Int || isNode && typ.Kind == types.None && typ.Nil:
		absent := "nil"
		if !typ.Nil {
			absent = "false"
		}
		fail(t.at, fmt.Sprintf("give it a default, as in (%s or 0), or test it first", shortText(t.at)),
			"%s may be %s, and %s must be an integer", quote(t.at), absent, role)
	default:
		fail(t.at, integerHint(t, typ), "%s must be an integer, not %s", role, b.describe(t))
	}
	return b.node(t)
}

func integerHint(t term, typ types.Type) string {
	_, isKeyed := t.value.(keyedAggregation)
	state, isState := constantOf[*capture.State](t.value)
	switch {
	case isKeyed || isState && state.Kind.IsAggregation():
		return aggregationHint
	case typ.Kind == types.Pointer:
		return `index it, as in p[1], or take its address with cast("long", p)`
	case typ.Kind == types.Float:
		return floatHint
	case typ.Kind == types.String:
		return "a probe does not turn strings into numbers; use tonumber outside it"
	case typ.Kind == types.None && (typ.True || typ.False):
		return fmt.Sprintf("write (%s and 1 or 0)", shortText(t.at))
	case isFunction(t.value):
		return "to call it, add ()"
	}
	return ""
}

// text returns t, which must be a string, and faults if it is nil.
func (b *builder) text(t term, role string) *Node {
	typ := b.runTimeType(t)
	if _, isNode := t.value.(*Node); typ.Kind != types.String && (!isNode || typ.Kind != types.None || typ.True) {
		hint := ""
		if typ.Kind == types.Pointer {
			hint = fmt.Sprintf("read the string that it points to with str(%s)", shortText(t.at))
		}
		fail(t.at, hint, "%s must be a string, not %s", role, b.describe(t))
	}
	b.requirePresent(t, "used as a string")
	return b.node(t)
}

// address returns t, which must be a pointer, an integer or nil, and the address space that it
// points into.
func (b *builder) address(t term, role string) (*Node, Space) {
	typ := b.runTimeType(t)
	if typ.IsEmpty() || typ.True || typ.Kind == types.Float || typ.Kind == types.Cgroup || typ.Kind == types.Container || !typ.Kind.IsWord() && (typ.Kind != types.None || !typ.Nil) {
		fail(t.at, "", "%s must be a pointer or an integer, not %s", role, b.describe(t))
	}
	if typ.User {
		return b.node(t), UserSpace
	}
	return b.node(t), EitherSpace
}

// constantInt returns t, which must be a constant from low to high.
func (b *builder) constantInt(t term, role string, low, high int64) int {
	n, ok := constantOf[capture.Int](t.value)
	if !ok || int64(n) < low || int64(n) > high {
		b.requireUsable(t)
		fail(t.at, "", "%s must be a constant integer from %d to %d", role, low, high)
	}
	return int(n)
}

// constantString returns t, which must be a constant string.
func (b *builder) constantString(t term, role string) string {
	s, ok := constantOf[capture.String](t.value)
	if !ok {
		b.requireUsable(t)
		fail(t.at, "", "%s must be a constant string", role)
	}
	return string(s)
}

func isFunction(v value) bool {
	_, isClosure := v.(*closure)
	_, isCaptured := constantOf[*capture.Function](v)
	return isClosure || isCaptured || isBuiltin(v)
}

func isBuiltin(v value) bool {
	_, ok := constantOf[capture.Builtin](v)
	return ok
}
