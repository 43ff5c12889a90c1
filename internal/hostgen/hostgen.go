// Package hostgen generates random Lua programs for differential tests of gtr's host Lua. Each program terminates,
// and must print the same under Lua 5.4 and under gtr.
//
// A program is built from forms: templates of Lua with holes such as $i, each of which is filled with a random
// expression of the kind that its letter names. The generator imports only the standard library.
package hostgen

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// Prelude defines the globals that programs use. It runs before each.
//
//go:embed prelude.lua
var Prelude string

// A kind is the type of expression that fills a hole. It is the letter after the hole's "$".
type kind byte

const (
	integer  kind = 'i' // small, so that it can be an index or a count
	wide     kind = 'w' // any 64 bits
	float    kind = 'f'
	text     kind = 's'
	anything kind = 'a'
	list     kind = 'l' // a sequence of integers
	record   kind = 'r'
	object   kind = 'o' // has every metamethod
	function kind = 'F'
	values   kind = 'v' // an expression list
	block    kind = 'B'
)

type variable struct {
	name  string
	kind  kind
	fixed bool
}

type generator struct {
	random *rand.Rand
	names  int
	budget int // statements left
	depth  int // of expressions
	level  int // of blocks
	scope  []variable
	frame  frame
}

// A frame says which constructs are allowed in the function that is being generated.
type frame struct {
	vararg, mayBreak, nested bool
	labels                   []string // those ahead in the enclosing blocks, which a goto may target
}

// Program returns the program for a seed.
func Program(seed uint64) string {
	g := &generator{random: rand.New(rand.NewPCG(seed, 0)), budget: 60, frame: frame{vararg: true}}
	g.scope = []variable{{name: "gi", kind: integer}, {name: "gs", kind: text}, {name: "ga", kind: anything}}
	var lines []string
	for g.budget > 0 {
		lines = append(lines, "refuel() "+g.statement())
	}
	return strings.Join(append(lines, g.showScope()), "\n") + "\n"
}

func (g *generator) chance(percent int) bool { return g.random.IntN(100) < percent }

func pick[T any](g *generator, options []T) T { return options[g.random.IntN(len(options))] }

// repeated joins a random number of pieces, from none to most.
func (g *generator) repeated(most int, separator string, piece func() string) string {
	pieces := make([]string, g.random.IntN(most+1))
	for i := range pieces {
		pieces[i] = piece()
	}
	return strings.Join(pieces, separator)
}

// fresh returns a new name. That of a function starts with "fn".
func (g *generator) fresh(k kind) string {
	g.names++
	if k == function {
		return fmt.Sprint("fn", g.names)
	}
	return fmt.Sprint("v", g.names)
}

func (g *generator) declare(name string, k kind, fixed bool) {
	g.scope = slices.DeleteFunc(slices.Clone(g.scope), func(v variable) bool { return v.name == name })
	g.scope = append(g.scope, variable{name, k, fixed})
}

// variable returns the name of a random variable of a kind that is in scope, or "" if there is none.
func (g *generator) variable(k kind, assignable bool) string {
	var names []string
	for _, v := range g.scope {
		if v.kind == k && (!assignable || !v.fixed) {
			names = append(names, v.name)
		}
	}
	if names == nil {
		return ""
	}
	return pick(g, names)
}

func (g *generator) showScope() string {
	var names []string
	for _, v := range g.scope[max(len(g.scope)-12, 0):] {
		names = append(names, v.name)
	}
	return "emit(" + strings.Join(names, ", ") + ")"
}

var (
	hole           = regexp.MustCompile(`\$[A-Za-z]`)
	endsInVariable = regexp.MustCompile(`v\d+\)*$`)
)

// fill puts an expression or a block in each hole of a form.
func (g *generator) fill(form string) string {
	holes := hole.FindAllString(form, -1)
	pieces := make([]string, len(holes))
	for i, h := range holes {
		pieces[i] = g.piece(kind(h[1]))
	}
	// Lua does not specify whether a variable is read before or after a call to its right. If that call could
	// assign to it, pass it through id to fix the order.
	for i, piece := range pieces {
		callFollows := slices.ContainsFunc(pieces[i+1:], func(later string) bool { return strings.Contains(later, "fn") })
		if k := kind(holes[i][1]); callFollows && k != block && k != values && endsInVariable.MatchString(piece) {
			pieces[i] = "(id(" + piece + "))"
		}
	}
	return hole.ReplaceAllStringFunc(form, func(string) (piece string) {
		piece, pieces = pieces[0], pieces[1:]
		return piece
	})
}

func (g *generator) piece(k kind) string {
	switch k {
	case block:
		return g.block()
	case values:
		return g.values()
	}
	if literal, ok := g.libraryLiteral(k); ok {
		return literal
	}
	return g.expression(k)
}
