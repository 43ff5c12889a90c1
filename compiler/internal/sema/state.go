package sema

import (
	"fmt"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// A stateAccess builds the code that reads and updates maps, shared records and aggregations.
// Each use makes room for its key and value in the state's shape.
type stateAccess struct {
	*builder
	shapes *shapeView
}

// A statePlace is a map's entry or a shared record, or a field inside either.
type statePlace struct {
	state *capture.State
	key   *Node // nil for a shared record
	path  []types.Key
	at    diag.Span
}

func (p statePlace) node(op Op, t types.Type, more ...*Node) *Node {
	n := &Node{Op: op, Type: t, At: p.at, State: p.state, Path: p.path}
	if p.key != nil {
		n.Args = []*Node{p.key}
	}
	n.Args = append(n.Args, more...)
	return n
}

// locate evaluates the object and the key of an assignment's target. If the target is in a map or a
// shared record, it returns that place instead, and does not read it.
func (c *checker) locate(e *syntax.Index) (object, key term, place *statePlace) {
	if inner, ok := e.Object.(*syntax.Index); ok {
		if object, key, place = c.locate(inner); place != nil {
			field := c.fieldKey(c.expr(e.Key))
			return term{}, term{}, &statePlace{place.state, place.key, append(place.path, field), e.At}
		}
		object = term{c.index(object, key, inner.At), inner.At}
	} else {
		object = c.indexed(e.Object)
	}
	key = c.expr(e.Key)
	state, isState := constantOf[*capture.State](object.value)
	switch {
	case !isState:
		return object, key, nil
	case state.Kind.IsAggregation():
		fail(e.At, fmt.Sprintf("write %s:add(...), or use map()", shortText(e.At)), "cannot assign to an aggregation")
	case state.Kind == capture.Shared:
		return term{}, term{}, c.state.sharedField(state, key, e.At)
	}
	return term{}, term{}, &statePlace{state: state, key: c.node(key), at: e.At}
}

func (sa *stateAccess) sharedField(state *capture.State, key term, at diag.Span) *statePlace {
	sa.requireUsable(key)
	k, isConstant := sa.env.constant(key.value)
	field, isField := capture.FieldKey(k)
	if !isConstant || !isField {
		fail(key.at, "for keys that are known only at run time, use map()", "a field of shared{} must be named by a constant")
	}
	if record := sa.shapes.shapeOf(state).Value; record.FieldIndex(field) < 0 {
		problem := noField(record, field.String(), key.at)
		fail(key.at, problem.Hint, "'%s' has no field '%s'; each field needs a first value in shared{}", state.Name, field)
	}
	return &statePlace{state: state, path: []types.Key{field}, at: at}
}

func (sa *stateAccess) stateIndex(state *capture.State, key term, at diag.Span) value {
	switch {
	case state.Kind.IsAggregation():
		return keyedAggregation{state, sa.node(key)}
	case state.Kind == capture.Shared:
		field := sa.sharedField(state, key, at)
		t, _ := sa.shapes.typeAt(*field)
		return sa.add(field.node(OpGet, t))
	}
	entry := statePlace{state: state, key: sa.node(key), at: at}
	sa.shapes.useKey(state, entry.key.Type, key.at)
	sa.shapes.shapeOf(state).read = true
	return sa.add(entry.node(OpGet, sa.shapes.shapeOf(state).Value.OrNil()))
}

// keyed prepares a place for an assignment. A nil key is a fault, as it is an error in Lua.
func (sa *stateAccess) keyed(p statePlace) statePlace {
	if p.key != nil {
		key := term{p.key, p.at}
		sa.faultIf(term{sa.equal(key, term{known{}, p.at}, p.at), p.at}, true, "the key was nil")
		if p.key.Type.Nil {
			p.key = &Node{Op: OpNarrow, Type: p.key.Type.NotNil(), Args: []*Node{p.key}}
		}
		sa.shapes.useKey(p.state, p.key.Type, p.at)
	}
	return p
}

func (sa *stateAccess) store(p statePlace, t term) {
	v := sa.node(t)
	p = sa.keyed(p)
	stored := v.Type
	if len(p.path) == 0 {
		stored = stored.NotNil()
	}
	sa.shapes.useValue(p, stored, t.at)
	sa.update(p, p.node(OpSet, types.Type{}, v))
}

// update adds the node that changes a place, and a fault for the case that the entry or the record
// to change does not exist.
func (sa *stateAccess) update(p statePlace, change *Node) {
	sa.add(change)
	_, alwaysRecords := sa.shapes.typeAt(p)
	needsEntry := len(p.path) > 0 || change.Op == OpIncrease && change.Const == nil
	if needsEntry && (p.key != nil || !alwaysRecords) {
		sa.faultOn(sa.test(OpFailed, p.at, change), fmt.Sprintf("%s is in an entry of '%s' that was nil", quote(p.at), p.state.Name))
	}
}

func (c *checker) failToAssign(object term, at diag.Span) {
	switch kind := c.runTimeType(object).Kind; {
	case kind == types.Record:
		fail(at, "assign through the map, as in m[k].field = v, or store a new record", "cannot assign to a copy: %s was read from a map or a table, or chosen at run time", quote(object.at))
	case kind == types.Pointer || object.value == arguments{}:
		fail(at, "", "a probe cannot change what it traces")
	case kind == types.None && c.runTimeType(object).Nil:
		c.requirePresent(object, "assigned into")
	}
	fail(object.at, "", "cannot assign into %s, which is %s", quote(object.at), c.describe(object))
}

func (sa *stateAccess) aggregate(to keyedAggregation, args list, at diag.Span) {
	kind, n := to.state.Kind, &Node{Op: OpAggregate, At: at, State: to.state}
	keyType := types.Type{}
	if to.key != nil {
		n.Args, keyType = []*Node{to.key}, to.key.Type
	}
	switch {
	case kind == capture.Count && len(args.terms) > 0:
		fail(args.terms[0].at, "to add a value, use sum(); to count by key, write c[key]:add()", "a count's :add takes no value")
	case kind != capture.Count && len(args.terms) != 1:
		fail(at, "the key goes in brackets: a[key]:add(value)", "the :add of %s takes one value", capture.Describe(to.state))
	case kind != capture.Count:
		n.Args = append(n.Args, sa.integer(args.terms[0], "the value to add"))
	}
	sa.shapes.useKey(to.state, keyType, at)
	sa.add(n)
}

// inlineAggregate implements count(key...), sum(v, key...) and the like.
func (call *builtinCall) inlineAggregate(kind capture.StateKind) {
	var values list
	keys := call.exact()
	if kind != capture.Count {
		values.terms, keys = []term{call.arg(0)}, keys[1:]
	}
	var nodes []*Node
	for _, key := range keys {
		nodes = append(nodes, call.node(key))
	}
	to := keyedAggregation{state: call.shapes.inlineState(call, kind)}
	if len(nodes) == 1 {
		to.key = nodes[0]
	} else if len(nodes) > 1 {
		to.key = positional(nodes)
		nameByText(to.key, keys)
	}
	call.state.aggregate(to, values, call.at)
}

// nameByText names each field of a key after the expression that gave it, if that is short and
// unique. The names become column headings.
func nameByText(key *Node, parts []term) {
	for i, part := range parts {
		if name := (types.Key{Name: part.at.Text()}); isShort(part.at) && key.Type.FieldIndex(name) < 0 {
			key.Type.Fields[i].Key = name
		}
	}
}

// writes reports whether nodes may change a state.
func writes(nodes []*Node, state *capture.State) bool {
	return Contains(nodes, func(n *Node) bool { return n.Op.isVisible() && n.State == state })
}
