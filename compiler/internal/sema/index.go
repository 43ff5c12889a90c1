package sema

import (
	"fmt"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

func (c *checker) indexExpr(e *syntax.Index) value {
	tested := c.tests.tested == e
	object := c.indexed(e.Object)
	v := c.index(object, c.expr(e.Key), e.At)
	if table, isTable := constantOf[*capture.Table](object.value); isTable && v == (known{}) {
		c.checkSpelling(e, table, tested)
	}
	return v
}

// indexed evaluates an expression that is about to be indexed. A variable from outside the probe
// that is nil is an error. A local may be nil on only some paths, so indexing it is a fault at run
// time.
func (c *checker) indexed(e syntax.Expr) term {
	object := c.expr(e)
	if name, isName := e.(*syntax.Name); isName && object.value == (known{}) && c.frame.scope.find(name.Var) == nil {
		fail(object.at, "a probe sees outside variables as they stood when probe() was called", "cannot index '%s', which is nil", name.Name)
	}
	return object
}

func (c *checker) index(object, key term, at diag.Span) value {
	c.requireUsable(object)
	c.requireUsable(key)
	switch v := object.value.(type) {
	case *record:
		return c.recordIndex(object, key, at)
	case arguments:
		return c.memory.argument(key, at)
	case inRegisters:
		return c.memory.partOf(v, key, at)
	case goSlice:
		return c.memory.sliceIndex(v, key, at)
	case keyedAggregation:
		fail(at, "for several keys, use one record: a[{x, y}]:add()", "a probe cannot read an aggregation")
	case known:
		switch k := v.Value.(type) {
		case *capture.Table:
			return c.tableIndex(k, object, key, at)
		case *capture.State:
			return c.state.stateIndex(k, key, at)
		}
	}
	typ := c.runTimeType(object)
	switch {
	case typ.Kind == types.Record:
		c.requirePresent(object, "indexed")
		c.noteMissingField(typ, key)
		return c.recordIndex(object, key, at)
	case typ.Kind == types.Pointer:
		c.requirePresent(object, "read through")
		return c.memory.dereference(object, key, at)
	case typ.Kind == types.String:
		c.requirePresent(object, "indexed")
		return c.stringMethod(key)
	case typ.Kind == types.None && typ.Nil && !typ.True:
		c.requirePresent(object, "indexed")
	}
	hint := ""
	if typ.Kind == types.Int {
		hint = fmt.Sprintf(`if it is an address, give it a type: cast("struct name *", %s)`, shortText(object.at))
	} else if typ.Kind == types.Copy {
		hint = "only host code sees the fields of what deref has copied; in a probe, read them through the pointer, as in p.field"
	} else if isFunction(object.value) {
		hint = "to call it, add ()"
	}
	fail(object.at, hint, "cannot index %s, which is %s", quote(object.at), c.describe(object))
	return nil
}

func (c *checker) stringMethod(key term) value {
	name, isName := constantOf[capture.String](key.value)
	if !isName {
		fail(key.at, "use s:byte(i) or s:sub(i, j), which count from 1", "a string cannot be indexed")
	}
	method := c.probe.Strings.Get(name)
	if method == nil {
		fail(key.at, diag.DidYouMean(string(name), namesIn(c.probe.Strings)), "strings have no method '%s'", name)
	}
	return known{Value: method}
}

// noteMissingField reports a field name that a stored record does not have. The error is postponed,
// because another probe may still add the field.
func (c *checker) noteMissingField(t types.Type, key term) {
	if name, ok := constantOf[capture.String](key.value); ok && t.FieldIndex(types.Key{Name: string(name)}) < 0 {
		c.postpone(noField(t, string(name), key.at))
	}
}

func noField(t types.Type, name string, at diag.Span) *diag.Error {
	var names []string
	for _, field := range t.Fields {
		names = append(names, field.Key.String())
	}
	return diag.Errorf(at, "the record has no field '%s'", name).WithHint(diag.Offer(name, names, "it has"))
}

func namesIn(t *capture.Table) (names []string) {
	for _, entry := range t.Entries {
		if name, ok := entry.Key.(capture.String); ok {
			names = append(names, string(name))
		}
	}
	return names
}
