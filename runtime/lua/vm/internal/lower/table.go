package lower

import (
	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"gtr/dsl/syntax"
)

// maxBatch is how many of a constructor's values are held in registers at once. A longer
// constructor is filled in several batches.
const maxBatch = 16

// A Shape is a table constructor, or a run of its fields, with its constants
// filled in. What is not constant arrives as arguments, in source order.
type Shape struct {
	Hidden
	Slots []Slot
	// Rest is the table index of the first argument that no slot takes. Such arguments come from a
	// call or ... at the constructor's end.
	Rest int64
	// Items and Fields count the whole constructor's entries without and with a key.
	Items, Fields int
}

// A Slot is one field. A Key or Value that is Go's nil is the next argument.
// A Value that is a *Shape is a new table that takes no arguments.
type Slot struct{ Key, Value lua.LValue }

// A batch is a Shape and its arguments.
type batch struct {
	shape *Shape
	args  []ast.Expr
}

func (l *lowerer) table(e *syntax.Table) ast.Expr { return l.build(e, l.batches(e)) }

func (l *lowerer) build(e *syntax.Table, batches []batch) ast.Expr {
	arguments := func(b batch) []ast.Expr { return append([]ast.Expr{l.constant(b.shape)}, b.args...) }
	table := l.callHelper(e, l.helpers.Table, arguments(batches[0])...)
	if len(batches) == 1 {
		return table
	}
	fold := l.callHelper(e, l.helpers.Fold, table)
	for _, b := range batches[1:] {
		fold = l.callAt(e, fold, append([]ast.Expr{l.constant(l.helpers.Fill)}, arguments(b)...)...)
	}
	return l.callAt(e, fold)
}

func (l *lowerer) batches(e *syntax.Table) []batch {
	batches := []batch{{shape: &Shape{}}}
	whole := batches[0].shape
	for i, field := range e.Fields {
		if len(batches[len(batches)-1].args) >= maxBatch {
			batches = append(batches, batch{shape: &Shape{}})
		}
		b := &batches[len(batches)-1]
		var slot Slot
		if field.Key != nil {
			whole.Fields++
			if slot.Key = l.literal(field.Key); slot.Key == nil {
				b.args = append(b.args, l.value(field.Key))
			}
			l.nameResult(field.Key, field.Value)
		} else {
			whole.Items++
			if i == len(e.Fields)-1 && isMultiple(field.Value) {
				b.shape.Rest = int64(whole.Items)
				b.args = append(b.args, l.values([]syntax.Expr{field.Value})...)
				break
			}
			slot.Key = l.helpers.Int(int64(whole.Items))
		}
		slot.Value = l.fieldValue(b, field.Value)
		b.shape.Slots = append(b.shape.Slots, slot)
	}
	return batches
}

// fieldValue returns a field's value if it is constant. Otherwise it adds an argument to the
// batch, and returns Go's nil. Constants go in the Shape and not in the prototype, where each one
// would cost a search of all the others.
func (l *lowerer) fieldValue(b *batch, e syntax.Expr) lua.LValue {
	if value := l.literal(e); value != nil {
		return value
	}
	table, ok := e.(*syntax.Table)
	if !ok {
		b.args = append(b.args, l.value(e))
		return nil
	}
	inner := l.batches(table)
	if len(inner[0].args) == 0 {
		return inner[0].shape
	}
	b.args = append(b.args, l.build(table, inner))
	return nil
}

// nameResult notes that value, if it is a call, is assigned to target.
func (l *lowerer) nameResult(target, value syntax.Expr) {
	if call, ok := value.(*syntax.Call); ok {
		l.variables[call] = LastName(target)
	}
}

// LastName returns the name that an expression ends in: the b of b, of a.b and of the key "b". For
// any other expression it returns "".
func LastName(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Name:
		return e.Name
	case *syntax.String:
		return e.Value
	case *syntax.Index:
		if key, ok := e.Key.(*syntax.String); ok {
			return key.Value
		}
	}
	return ""
}
