package probegen

import (
	"fmt"
	"slices"
	"strings"
)

// An effect is the strongest side effect that a call may have.
type effect uint8

const (
	none    effect = iota
	prints         // or changes a map or a shared record
	assigns        // to its caller's variables; it is never part of an expression
)

type function struct {
	name    string
	params  []variable
	results []luaType
	effect  effect
	isProbe bool

	// These include the functions that it calls.
	cost      int
	deepest   int // nesting of loops
	mostTurns int
}

// inFunction writes the lines of a function's body.
func (g *generator) inFunction(f *function, budget int, write func()) {
	outer := g.body
	g.nested(func() {
		g.body = &body{function: f, budget: budget}
		g.scope = scope{variables: g.variables, functions: g.functions, copies: 1, turns: 1, nesting: g.nesting}
		f.mostTurns = 1
		write()
	})
	g.body = outer
}

// declareFunction writes a function outside the probe, or a closure inside it.
func (g *generator) declareFunction() {
	f := &function{name: g.name("f"), effect: pick(g, none, none, prints, assigns)}
	declaration := "local function"
	if g.body != nil {
		f.effect = pick(g, none, assigns)
	} else if g.oneIn(3) {
		declaration, f.name = "function", pick(g, "module.", "module:")+f.name
	}
	for range g.IntN(4) {
		f.results = append(f.results, g.anyType())
	}
	header := len(g.lines)
	g.line("")
	g.inFunction(f, 5+g.IntN(40), func() {
		for range g.IntN(5) {
			param := variable{luaType: g.anyType(), assignable: true}
			if param.kind == record && !param.optional && f.effect == assigns && g.oneIn(2) {
				param.open, param.assignable = true, false
			}
			g.declare(param)
			f.params = append(f.params, g.variables[len(g.variables)-1])
		}
		if f.effect != assigns {
			g.protect(len(g.variables)-len(f.params), f.effect)
		}
		params := each(f.params, func(v variable) string { return v.name })
		if len(f.params) > 0 && g.oneIn(5) {
			g.line("local %s = %s", params, pick(g, "...", "select(1, ...)", "select(-select('#', ...), ...)"))
			params = "..."
		}
		g.lines[header] += fmt.Sprintf("%s %s(%s)", declaration, f.name, params)
		g.statements()
		g.line("%s", g.returning())
	})
	g.line("end")
	g.functions = append(g.functions, f)
}

// protect forbids assignments to the first n variables, except those that the effect allows.
func (g *generator) protect(n int, allowed effect) {
	g.variables = slices.Clone(g.variables)
	for i := range g.variables[:n] {
		v := &g.variables[i]
		v.assignable, v.readOnly = v.assignable && v.shared && allowed >= prints, true
	}
}

func (g *generator) returning() string {
	for _, f := range g.callable(assigns) {
		if slices.Equal(f.results, g.results) && len(f.results) > 0 {
			return "return " + g.call(f, 1)
		}
	}
	return strings.TrimSpace("return " + each(g.results, g.value))
}

// callable returns the functions that may be called here, and whose effect is no stronger than the
// given one.
func (g *generator) callable(most effect) []*function {
	return slices.DeleteFunc(slices.Clone(g.functions), func(f *function) bool {
		return f.effect > min(most, g.effect) || g.loops+f.deepest > maxLoops || g.turns*f.mostTurns > maxTurns ||
			g.cost+f.cost*g.copies > g.budget+100
	})
}

func (g *generator) call(f *function, depth int) string {
	g.spend(f.cost)
	g.deepest, g.mostTurns = max(g.deepest, g.loops+f.deepest), max(g.mostTurns, g.turns*f.mostTurns)
	return f.name + "(" + each(f.params, func(param variable) string {
		if !param.open {
			return g.expression(param.luaType, depth)
		}
		if open := g.places(func(v variable) bool { return v.open && !v.readOnly && v.luaType == param.luaType }); len(open) > 0 {
			return pick(g, open...).name
		}
		return g.constructor(param.shape, g.leaf)
	}) + ")"
}

// callFor returns one of a call's results, if some function has one of a type.
func (g *generator) callFor(t luaType, depth int) (string, bool) {
	most := prints
	if g.quiet {
		most = none
	}
	functions := g.callable(most)
	for _, j := range g.Perm(len(functions)) {
		switch i := slices.IndexFunc(functions[j].results, t.holds); {
		case i == 0:
			return "(" + g.call(functions[j], depth) + ")", true
		case i > 0:
			return fmt.Sprintf("(select(%d, %s))", i+1, g.call(functions[j], depth)), true
		}
	}
	return "", false
}

func (g *generator) callStatement() {
	functions := g.callable(assigns)
	if len(functions) == 0 {
		return
	}
	switch f, choice := pick(g, functions...), g.IntN(5); {
	case len(f.results) == 0 || choice == 0:
		g.line("%s", g.call(f, 1))
	case choice == 1 && g.effect >= prints:
		g.line("print(%s)", g.call(f, 1))
	case choice == 2:
		g.locals(g.try(func() string { return g.call(f, 1) }), f.results[0].orNil())
	default:
		// One more name than there are results, or fewer.
		types := append(slices.Clone(f.results), integerType.orNil())
		g.locals(g.call(f, 1), types[:1+g.IntN(len(types))]...)
	}
}
