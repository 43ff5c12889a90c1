package vm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// maxShapeFields limits a Shape, whose names are searched one by one.
const maxShapeFields = 16

// A Shape lists the fields that several tables have, as all from the constructor {x = 1, y = 2} do.
//
// gopher-lua keeps a table's string keys in two Go maps and a slice, which take ten allocations to
// build, and three lookups to update. A table that has a shape keeps only the values, in its array
// part. The shape stands in place of its metatable. An assignment such as t.z = 3 gives it a longer
// shape. When it needs any other key, it is expanded to the usual form, for good.
type Shape struct {
	hidden
	*fieldNames
	meta *lua.LTable
}

type fieldNames struct {
	names []string
	keys  []lua.LValue // the same, as Lua values
	// latest is the shape that withMetatable made last. Most constructors serve one class.
	latest *Shape
	// longer has the lists that add one name to this one, as assignments have needed them.
	longer map[string]*fieldNames
}

// maxLongerLists limits those in a VM. Assignments in an order that depends on data could need any
// number.
const maxLongerLists = 10_000

// NewShape returns nil if there are no names, or too many, or if one is repeated. meta may be nil.
func NewShape(names []string, meta *lua.LTable) *Shape {
	if len(names) == 0 || len(names) > maxShapeFields {
		return nil
	}
	s := &Shape{fieldNames: &fieldNames{names: names}, meta: meta}
	for i, name := range names {
		if slices.Index(names, name) < i {
			return nil
		}
		s.keys = append(s.keys, lua.LString(name))
	}
	return s
}

// NewTable returns a table of this shape. The caller must then give each field its value, with Fill.
func (s *Shape) NewTable() *lua.LTable {
	t := (*lua.LState)(nil).CreateTable(len(s.names), 0)
	t.Metatable = s
	return t
}

// Fill sets a field of a table that still has this shape. i is the index of its name.
func (*Shape) Fill(t *lua.LTable, i int, value lua.LValue) { t.RawSetInt(i+1, value) }

// position returns where in the array part a field is, or 0 if the shape lacks it.
func (s *Shape) position(key lua.LValue) int {
	if name, ok := key.(lua.LString); ok {
		return slices.Index(s.names, string(name)) + 1
	}
	return 0
}

func (n *fieldNames) withMetatable(meta *lua.LTable) *Shape {
	if n.latest == nil || n.latest.meta != meta {
		n.latest = &Shape{fieldNames: n, meta: meta}
	}
	return n.latest
}

// addField stores a field that a table's shape lacks, and reports whether a longer shape was to be had.
func (v *VM) addField(t *lua.LTable, s *Shape, key, value lua.LValue) bool {
	name := key.String()
	longer := s.longer[name]
	if longer == nil {
		if len(s.names) >= maxShapeFields || v.longerLists == maxLongerLists {
			return false
		}
		if s.longer == nil {
			s.longer = map[string]*fieldNames{}
		}
		longer = &fieldNames{names: append(slices.Clip(s.names), name), keys: append(slices.Clip(s.keys), key)}
		s.longer[name] = longer
		v.longerLists++
	}
	t.Metatable = longer.withMetatable(s.meta)
	t.RawSetInt(len(longer.names), value)
	return true
}

// expand gives a table the usual form, if it has a shape.
func expand(t *lua.LTable) {
	s, ok := t.Metatable.(*Shape)
	if !ok {
		return
	}
	if len(s.names) == 0 { // it came from {}, which has room for either form
		t.Metatable = orNil(s.meta)
		return
	}
	fresh := NewTable(0, len(s.names)+1)
	setMetatableOf(fresh, s.meta)
	for i, name := range s.names {
		// A field that is nil is added and deleted, since a traversal may be at it.
		fresh.RawSetString(name, lua.LTrue)
		RawSet(fresh, s.keys[i], t.RawGetInt(i+1))
	}
	*t = *fresh
}

// A fieldCache remembers where the tables that one expression has met keep a field.
type fieldCache struct {
	key      lua.LValue
	names    *fieldNames
	position int
}

func (c *fieldCache) positionIn(s *Shape) int {
	if c.names != s.fieldNames {
		c.refresh(s)
	}
	return c.position
}

// in returns the field of a table, ignoring any metatable.
func (c *fieldCache) in(t *lua.LTable) lua.LValue {
	if s, ok := t.Metatable.(*Shape); ok {
		return t.RawGetInt(c.positionIn(s))
	}
	return t.RawGetString(string(c.key.(lua.LString)))
}

// A memberCache finds a field or a method, be it the object's own or that of its class.
type memberCache struct{ own, index, inherited fieldCache }

func newMemberCache(name string) *memberCache {
	field := fieldCache{key: lua.LString(name)}
	return &memberCache{own: field, index: fieldCache{key: lua.LString("__index")}, inherited: field}
}

// absent returns a member that the object does not hold itself.
func (c *memberCache) absent(t *thread, object lua.LValue) lua.LValue {
	if meta := t.vm.metatableOf(object); meta != nil {
		if class, ok := c.index.in(meta).(*lua.LTable); ok {
			if value := c.inherited.in(class); !isNil(value) {
				return value
			}
		}
	}
	return t.getAbsent(object, register{ref: c.own.key})
}

// compact gives a shape to a table that has only string keys and no metatable, however many.
func compact(t *lua.LTable) {
	s := &Shape{fieldNames: &fieldNames{}}
	var values []lua.LValue
	for key, value := range Each(t) {
		s.names, s.keys, values = append(s.names, key.String()), append(s.keys, key), append(values, value)
	}
	*t = *List(values...)
	t.Metatable = s
}

func (c *fieldCache) refresh(s *Shape) { c.names, c.position = s.fieldNames, s.position(c.key) }
