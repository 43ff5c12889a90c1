package vm

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/syntax"
)

// A tableField is one entry of a constructor. It has a position, or else a key.
type tableField struct {
	position   int
	key, value term
}

func (c *compiler) table(e *syntax.Table) expression {
	if len(e.Fields) == 0 {
		empty := &Shape{fieldNames: &fieldNames{}}
		return func(*frame) register {
			table := NewTable(0, 0)
			table.Metatable = empty
			return register{ref: table}
		}
	}
	if shape := shapeOf(e); shape != nil {
		return c.record(e, shape)
	}
	var fields []tableField
	var rest spread
	items, named, onlyNames := 0, 0, true
	for i, field := range e.Fields {
		if field.Key != nil {
			_, isName := field.Key.(*syntax.String)
			named, onlyNames = named+1, onlyNames && isName
			c.nameResult(lastName(field.Key), field.Value)
			fields = append(fields, tableField{key: c.term(field.Key), value: c.term(field.Value)})
			continue
		}
		if items++; i == len(e.Fields)-1 {
			if rest = c.spread(field.Value); rest != nil {
				break
			}
		}
		fields = append(fields, tableField{position: items, value: c.term(field.Value)})
	}
	storeItem := setItem
	if !onlyNames {
		storeItem = func(t *lua.LTable, position int, value lua.LValue) { rawSet(t, intRegister(int64(position)), value) }
	}
	at := c.site(e, "")
	return func(f *frame) register {
		table := NewTable(items, named)
		for i := range fields {
			if field := &fields[i]; field.position > 0 {
				storeItem(table, field.position, field.value.in(f).box())
			} else {
				key, value := field.key.in(f), field.value.in(f)
				f.at = at
				rawSet(table, key, value.box())
			}
		}
		if rest == nil {
			return register{ref: table}
		}
		if only, count := rest(f); count == 1 {
			storeItem(table, items, only.box())
		} else {
			L := f.thread.state
			for i := range count {
				storeItem(table, items+i, L.Get(i-count))
			}
			L.Pop(count)
		}
		return register{ref: table}
	}
}

// shapeOf returns nil unless a constructor has only named fields.
func shapeOf(e *syntax.Table) *Shape {
	var names []string
	for _, field := range e.Fields {
		name, ok := field.Key.(*syntax.String)
		if !ok {
			return nil
		}
		names = append(names, name.Value)
	}
	return NewShape(names, nil)
}

func (c *compiler) record(e *syntax.Table, shape *Shape) expression {
	values := make([]term, len(e.Fields))
	for i, field := range e.Fields {
		c.nameResult(shape.names[i], field.Value)
		values[i] = c.term(field.Value)
	}
	return func(f *frame) register {
		table := shape.NewTable()
		for i, value := range values {
			shape.Fill(table, i, value.in(f).box())
		}
		return register{ref: table}
	}
}
