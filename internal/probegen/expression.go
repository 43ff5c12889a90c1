package probegen

import (
	"fmt"
	"slices"
)

// value returns an expression with one result of a type. It needs no parentheses
// around it, except to be indexed.
func (g *generator) value(t luaType) string { return g.expression(t, g.IntN(4)) }

func (g *generator) expression(t luaType, depth int) string {
	if depth <= 0 {
		return g.leaf(t)
	}
	depth--
	g.spend(1)
	if t.optional {
		return g.optional(t, depth)
	}
	switch g.IntN(12) {
	case 0:
		if t.kind != boolean {
			return fmt.Sprintf("(%s and %s or %s)", g.condition(depth), g.expression(t, depth), g.expression(t, depth))
		}
	case 1, 2:
		return fmt.Sprintf("(%s or %s)", g.optional(t.orNil(), depth), g.expression(t, depth))
	case 3:
		if call, ok := g.callFor(t, depth); ok {
			return call
		}
	case 4:
		if field, ok := g.fieldOfOptional(t, depth); ok {
			return field
		}
	}
	switch t.kind {
	case integer:
		return g.integer(depth)
	case boolean:
		return g.boolean(depth)
	case text:
		return g.text(t.longest, depth)
	}
	return g.constructor(t.shape, func(field luaType) string { return g.expression(field, depth) })
}

func (g *generator) leaf(t luaType) string {
	found := g.places(func(v variable) bool { return t.holds(v.luaType) && !v.open })
	switch {
	case t.optional && g.oneIn(6):
		return "nil"
	case len(found) == 0 || g.oneIn(5):
		return g.literal(t)
	case g.oneIn(3):
		return found[len(found)-1].name
	}
	return pick(g, found...).name
}

// input returns an integer that the compiler cannot know, if one is in sight.
func (g *generator) input() string {
	if found := g.places(func(v variable) bool { return v.input && v.kind == integer }); len(found) > 0 {
		return pick(g, found...).name
	}
	return g.leaf(integerType)
}

func (g *generator) optional(t luaType, depth int) string {
	g.spend(2)
	switch g.IntN(7) {
	case 0:
		return g.leaf(t)
	case 1, 2:
		if found, ok := g.lookup(t, depth); ok {
			return found
		}
	case 3:
		return g.try(func() string { return g.expression(t.notNil(), depth+1) })
	case 4:
		if t.kind == integer {
			return g.search(depth)
		}
	case 5:
		if lists := slices.DeleteFunc(g.lists(), func(v variable) bool { return !t.holds(v.shape.fields[0]) }); len(lists) > 0 {
			return fmt.Sprintf("%s[%s]", pick(g, lists...).name, g.position(depth))
		}
	}
	return fmt.Sprintf("(%s and %s or nil)", g.condition(depth), g.expression(t.notNil(), depth))
}

func (g *generator) try(inner func() string) string {
	outer := g.trying
	g.trying = true
	defer func() { g.trying = outer }()
	return tryStart + inner() + tryEnd
}

// fieldOfOptional reads through what may be nil.
func (g *generator) fieldOfOptional(t luaType, depth int) (string, bool) {
	for _, of := range g.shapes {
		for i, field := range of.shape.fields {
			if t.holds(field) && g.mayFault() {
				return fmt.Sprintf("(%s)%s", g.optional(of.orNil(), depth), of.shape.selector(i)), true
			}
		}
	}
	return "", false
}

// position returns an integer that is mostly near 0.
func (g *generator) position(depth int) string {
	switch g.IntN(6) {
	case 0, 1:
		return integerLiteral(g.Int64N(12) - 4)
	case 2:
		return g.expression(integerType, depth)
	}
	return fmt.Sprintf("(%s %% %d - %d)", g.expression(integerType, depth), pick(g, 3, 5, 8, 21), g.IntN(4))
}

func (g *generator) integer(depth int) string {
	operand := func() string { return g.expression(integerType, depth) }
	operator := func() string { return pick(g, "+", "+", "-", "*", "&", "|", "~") }
	switch g.IntN(14) {
	case 0, 1:
		g.spend(5)
		return fmt.Sprintf("(%s %s %s)", operand(), pick(g, "//", "%"), g.divisor(depth))
	case 2, 3:
		g.spend(4)
		count := pick(g, operand, func() string { return fmt.Sprintf("(%s %% 140 - 70)", operand()) }, func() string { return integerLiteral(g.Int64N(140) - 70) })
		return fmt.Sprintf("(%s %s %s)", operand(), pick(g, "<<", ">>"), count())
	case 4:
		return fmt.Sprintf(pick(g, "(- %s)", "(~%s)", "math.abs(%s)"), operand())
	case 5:
		g.spend(2)
		return fmt.Sprintf("math.%s(%s)", pick(g, "min", "max"), each(make([]int, 2+g.IntN(2)), func(int) string { return operand() }))
	case 6:
		return fmt.Sprintf(pick(g, "(#%s)", "string.len(%s)"), g.expression(g.someText(), depth))
	case 7:
		if g.mayFault() {
			return "(" + g.unpack(pick(g, integerFormats...), depth) + ")"
		}
	case 8:
		if lists := g.lists(); len(lists) > 0 {
			return fmt.Sprintf("(#%s + %s)", pick(g, lists...).name, operand())
		}
	case 9:
		return fmt.Sprintf("(%s %s %s %s %s)", operand(), operator(), operand(), pick(g, operator(), "<<", ">>"), operand())
	}
	return fmt.Sprintf("(%s %s %s)", operand(), operator(), operand())
}

func (g *generator) divisor(depth int) string {
	switch {
	case g.mayFault():
		return g.position(depth)
	case g.oneIn(2):
		return fmt.Sprintf("(%s | %d)", g.expression(integerType, depth), 1<<g.IntN(3))
	}
	n := g.number()
	if n == 0 {
		n = -1
	}
	return integerLiteral(n)
}

func (g *generator) boolean(depth int) string {
	operand := func() string { return g.expression(integerType, depth) }
	order, equality := pick(g, "<", "<=", ">", ">="), pick(g, "==", "~=")
	switch g.IntN(14) {
	case 0:
		return fmt.Sprintf("(not %s)", g.condition(depth))
	case 1, 2:
		return fmt.Sprintf("(%s %s %s)", g.expression(booleanType, depth), pick(g, "and", "or"), g.expression(booleanType, depth))
	case 3:
		return fmt.Sprintf("math.ult(%s, %s)", operand(), operand())
	case 4, 5:
		t := g.scalarType()
		g.spend(4)
		x, y := t, t
		x.optional, y.optional = g.oneIn(3), g.oneIn(3)
		return fmt.Sprintf("(%s %s %s)", g.expression(x, depth), equality, g.expression(y, depth))
	case 6:
		g.spend(10)
		return fmt.Sprintf("(%s):%s(%s)", g.expression(g.someText(), depth), pick(g, "startswith", "endswith"), g.needle(depth))
	case 7:
		return fmt.Sprintf("(%s %s nil)", g.optional(g.solidType().orNil(), depth), equality)
	case 8:
		return fmt.Sprintf("(%s %s %s)", operand(), order, pick(g, "2.5", "-0.5", "(7 / 2)", "1e3", "2^63", "math.huge"))
	case 9, 10:
		return fmt.Sprintf("(%s %% %d %s 0)", operand(), 2+g.IntN(3), equality)
	}
	return fmt.Sprintf("(%s %s %s)", operand(), pick(g, order, order, equality), operand())
}

// condition returns what may be tested: never an integer that cannot be nil.
func (g *generator) condition(depth int) string {
	if t := g.solidType(); t.kind != integer && g.oneIn(3) {
		return g.optional(t.orNil(), depth)
	}
	if g.oneIn(5) {
		return g.expression(booleanType, depth)
	}
	return g.boolean(depth)
}
