package probegen

import (
	"fmt"
	"slices"
)

// These keep a program inside Lua's limits and gtr's.
const (
	maxNesting   = 5
	maxVariables = 100
)

// statements writes the statements of a block, and prints some of the variables that they declared.
func (g *generator) statements() {
	first := len(g.variables)
	for g.statement(); g.cost < g.budget && !g.oneIn(3); {
		g.statement()
	}
	if g.effect >= prints && !g.oneIn(4) {
		g.printAll(g.variables[first:])
	}
}

func (g *generator) statement() {
	g.spend(1)
	choices := []func(){g.assign, g.assign, g.assign, g.assignSeveral, g.leave, g.assert}
	if len(g.variables) < maxVariables {
		choices = append(choices, g.local, g.local, g.local, g.openRecord, g.severalFromString, g.callStatement, g.callStatement, g.callStatement)
	}
	if g.effect >= prints {
		choices = append(choices, g.print, g.changeMap, g.changeMap, g.changeMap)
	}
	if g.nesting < maxNesting && g.cost < g.budget {
		choices = append(choices, g.ifElse, g.ifElse, g.ifElse, g.found, g.skippable, g.loop, g.loop, g.loop)
	}
	if g.nesting < 3 && g.isProbe {
		choices = append(choices, g.declareFunction)
	}
	pick(g, choices...)()
}

func (g *generator) local() {
	t := g.anyType()
	if t.optional && g.oneIn(4) {
		g.line("local %s", g.declare(variable{luaType: t, assignable: true}))
		return
	}
	g.locals(g.value(t), t)
}

func (g *generator) locals(values string, types ...luaType) {
	names := each(types, func(t luaType) string { return g.declare(variable{luaType: t, assignable: true}) })
	g.line("local %s = %s", names, values)
}

// openRecord declares a record to assign into, or a second name for one.
func (g *generator) openRecord() {
	if open := g.places(func(v variable) bool { return v.open }); len(open) > 0 && g.oneIn(4) {
		same := pick(g, open...)
		g.line("local %s = %s", g.declare(same), same.name)
	} else if len(g.shapes) > 0 {
		t := pick(g, g.shapes...)
		value := g.constructor(t.shape, g.value)
		g.line("local %s = %s", g.declare(variable{luaType: t, open: true}), value)
	}
}

func (g *generator) assignable() []variable {
	return g.places(func(v variable) bool { return v.assignable })
}

func (g *generator) assignment(to variable) string {
	switch {
	case g.oneIn(2):
	case to.luaType == integerType:
		return fmt.Sprintf("%s = %[1]s %s %s", to.name, pick(g, "+", "+", "-", "~", "* 31 +"), g.value(integerType))
	case to.kind == integer:
		return fmt.Sprintf("%s = (%[1]s or %d) + %s", to.name, g.IntN(2), g.value(integerType))
	case to.kind == text && !to.optional && g.oneIn(2):
		// The compiler cannot see the bound on such a string.
		g.spend(20)
		return fmt.Sprintf("if #%s + 3 <= %d then %[1]s = %[1]s .. %[3]s end", to.name, to.longest, g.leaf(textType(3)))
	}
	return fmt.Sprintf("%s = %s", to.name, g.value(to.luaType))
}

func (g *generator) assign() {
	if targets := g.assignable(); len(targets) > 0 {
		g.line("%s", g.assignment(pick(g, targets...)))
	}
}

// assignSeveral rotates locals of one type, and changes one on the way.
func (g *generator) assignSeveral() {
	t := g.scalarType()
	locals := slices.DeleteFunc(slices.Clone(g.variables), func(v variable) bool { return !v.assignable || v.luaType != t })
	if len(locals) < 2 {
		return
	}
	order := g.Perm(len(locals))[:min(len(locals), 2+g.IntN(4))]
	name := func(i int) string { return locals[i].name }
	g.line("%s = %s, %s", each(order, name), each(order[1:], name), pick(g, name(order[0]), g.leaf(t)))
}

func (g *generator) print() {
	g.spend(5)
	g.line("print(%s)", each(make([]int, 1+g.IntN(3)), func(int) string { return g.value(g.anyType()) }))
}

func (g *generator) printAll(variables []variable) {
	for some := range slices.Chunk(variables, 10) {
		g.spend(5 + len(some))
		g.line("print(%s)", each(some, func(v variable) string { return v.name }))
	}
}

func (g *generator) ifElse() {
	g.line("if %s then", g.condition(g.IntN(3)))
	for g.nested(g.statements); g.oneIn(4); g.nested(g.statements) {
		g.line("elseif %s then", g.condition(1))
	}
	if g.oneIn(2) {
		g.line("else")
		g.nested(g.statements)
	}
	g.line("end")
}

// skippable writes a block that goto may leave.
func (g *generator) skippable() {
	label := g.name("after")
	g.line("do")
	g.nested(func() {
		g.labels = append(g.labels, label)
		g.statements()
	})
	g.line("end")
	g.line("::%s::", label)
}

func (g *generator) leave() {
	var ways []string
	for _, label := range g.labels {
		ways = append(ways, "goto "+label)
	}
	if g.inLoop {
		ways = append(ways, "break")
	}
	switch {
	case len(ways) > 0 && !g.oneIn(5):
		g.line("if %s then %s end", g.condition(1), pick(g, ways...))
	case g.isProbe:
		g.line("if %s %% 23 == 9 then return end", g.value(integerType))
	default:
		g.line("if %s then %s end", g.condition(1), g.returning())
	}
}

func (g *generator) assert() {
	if g.oneIn(4 * g.turns) {
		g.line(pick(g, `assert(%s %% 11 ~= 4, "four")`, `if %s %% 11 == 4 then error("four") end`), g.value(integerType))
	}
}
