package probegen

import (
	"fmt"
	"slices"
)

// A container is a captured table or a map.
type container struct {
	name       string
	key, value luaType
	length     int // of a table that is a list, with no metatable
}

// MapCapacity is more keys than any program stores.
const MapCapacity = 512

func (g *generator) declareConstants() {
	for range g.IntN(4) {
		g.shapes = append(g.shapes, g.newShape())
	}
	for range g.IntN(3) {
		t := g.solidType()
		g.line("local %s = %s", g.declare(variable{luaType: t}), g.literal(t))
	}
	for range g.IntN(4) {
		t := container{name: g.name("t"), key: pick(g, integerType, integerType, textType(24)), value: g.solidType()}
		entries := make([]int, pick(g, 1, 2, 3, 5, 20))
		entry := func(int) string { return fmt.Sprintf("[%s] = %s", g.literal(t.key), g.literal(t.value)) }
		if t.key == integerType && g.oneIn(2) {
			t.length, entry = len(entries), func(int) string { return g.literal(t.value) }
		}
		g.line("local %s = {%s}", t.name, each(entries, entry))
		if g.oneIn(4) {
			fallback := pick(g, "{"+entry(0)+"}", fmt.Sprintf("function(_, key) if key ~= %s then return %s end end", g.literal(t.key), g.literal(t.value)))
			g.line("setmetatable(%s, {__index = %s})", t.name, fallback)
			t.length = 0
		}
		g.tables = append(g.tables, t)
	}
}

// declareState returns the maps that the probe must store to, for their types to be known.
func (g *generator) declareState() (empty []container) {
	for range g.IntN(4) {
		m := container{name: g.name("m"), key: g.solidType(), value: pick(g, integerType, g.solidType(), g.solidType())}
		if len(g.shapes) > 0 && g.oneIn(3) {
			m.value = pick(g, g.shapes...)
		}
		g.line("local %s = map{name = %[1]q, capacity = %d}", m.name, MapCapacity)
		if g.maps = append(g.maps, m); g.oneIn(2) {
			g.line("%s[%s] = %s", m.name, g.literal(m.key), g.literal(m.value))
		} else {
			empty = append(empty, m)
		}
	}
	if g.oneIn(2) {
		name, s := g.name("state"), &shape{names: []string{"x", "y", "z"}, fields: []luaType{integerType, g.scalarType(), g.anyType()}}
		g.line("local %s = shared(%s, {name = %[1]q})", name, g.constructor(s, g.literal))
		for i, field := range s.fields {
			g.variables = append(g.variables, variable{luaType: field, name: name + s.selector(i), assignable: true, shared: true})
		}
	}
	return empty
}

// key returns a key that is likely to come up again. Inside a loop, it has few values.
func (g *generator) key(t luaType, depth int) string {
	g.spend(3)
	switch {
	case t.kind == record:
		return g.constructor(t.shape, func(field luaType) string { return g.key(field, 0) })
	case g.oneIn(5):
		return g.literal(t)
	case t.kind == boolean:
		// Lua 5.4.4 miscompiles an upvalue that is indexed by a bare comparison.
		return g.expression(t, depth) + " or false"
	case g.turns == 1 && g.isProbe && g.oneIn(3):
		return g.expression(t, depth)
	case t.kind == integer:
		return fmt.Sprintf("%s %% %d", g.expression(integerType, depth), 2+g.IntN(3))
	}
	g.spend(10)
	return fmt.Sprintf("(%s):sub(1, 1)", g.expression(t.notNil(), depth))
}

// lookup reads a table or a map whose values are of a type.
func (g *generator) lookup(t luaType, depth int) (string, bool) {
	found := slices.DeleteFunc(slices.Concat(g.tables, g.maps), func(c container) bool { return !t.holds(c.value) })
	if len(found) == 0 {
		return "", false
	}
	c := pick(g, found...)
	if !slices.Contains(g.maps, c) && g.oneIn(2) {
		g.spend(8)
		return fmt.Sprintf("%s[%s]", c.name, g.expression(pick(g, c.key, c.key.orNil()), depth)), true
	}
	return fmt.Sprintf("%s[%s]", c.name, g.key(c.key, depth)), true
}

// found writes a block that uses a value from a table or map, if the key is there.
func (g *generator) found() {
	all := slices.Concat(g.tables, g.maps)
	if len(all) == 0 {
		return
	}
	c := pick(g, all...)
	key := g.key(c.key, 1)
	name := g.declare(variable{luaType: c.value.orNil()})
	g.line("local %s = %s[%s]", name, c.name, key)
	g.line(pick(g, "if %s then", "if %s ~= nil then"), name)
	g.nested(func() {
		g.variables = append(g.variables, variable{luaType: c.value, name: name})
		g.statements()
	})
	g.line("end")
}

func (g *generator) changeMap() {
	if len(g.maps) == 0 {
		return
	}
	m := pick(g, g.maps...)
	g.spend(10)
	switch choice := g.IntN(6); {
	case choice == 0:
		g.line("%s[%s] = nil", m.name, g.key(m.key, 1))
	case choice < 4 && m.value == integerType:
		entry := fmt.Sprintf("%s[%s]", m.name, g.key(m.key, 1))
		g.line("%s = (%[1]s or %s) %s %s", entry, pick(g, "0", "0", g.literal(integerType)), pick(g, "+", "-"), g.value(integerType))
	case choice < 4 && m.value.kind == record:
		g.changeEntry(m)
	default:
		g.line("%s[%s] = %s", m.name, g.key(m.key, 1), g.stored(pick(g, m.value, m.value, m.value.orNil())))
	}
}

// stored returns a value that is about to be copied. It may therefore be an open record.
func (g *generator) stored(t luaType) string {
	if open := g.places(func(v variable) bool { return v.open && t.holds(v.luaType) }); len(open) > 0 && g.oneIn(2) {
		return pick(g, open...).name
	}
	return g.value(t)
}

// changeEntry assigns to a field of a map's entry. In plain Lua the entry is a table, which a call
// on the right side could replace. So no call there may have an effect.
func (g *generator) changeEntry(m container) {
	g.quiet = true
	defer func() { g.quiet = false }()
	i := g.IntN(len(m.value.shape.fields))
	entry := fmt.Sprintf("%s[%s]", m.name, g.key(m.key, 0))
	change := g.assignment(variable{luaType: m.value.shape.fields[i], name: entry + m.value.shape.selector(i)})
	if g.mayFault() {
		g.line("%s", change)
	} else {
		g.line("if %s then %s end", entry, change)
	}
}
