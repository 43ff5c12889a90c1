// Package probegen generates random probe functions. Its tests run each one in the kernel, as host
// code and in Lua 5.4 itself, and compare the results. Only tests may import it.
//
// A program stays within what the checker accepts and what Lua defines: each variable has one kind,
// every loop ends, no string is truncated, nothing depends on the order of pairs, and no expression
// changes a variable. A program may fault. It has one statement on each line, so that a fault's
// line identifies the statement.
package probegen

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// The positions in args of a firing's inputs.
const (
	Integers     = 6 // they come first
	BytesAddress = Integers + 1
	BytesLength  = Integers + 2
	TextAddress  = Integers + 3
	Arguments    = Integers + 3
)

// A Program is a script that returns a probe function, and inputs to fire it with.
type Program struct {
	// Lines have marks around each argument of try. Script and PlainLua replace the marks.
	Lines   []string
	Firings []Firing
}

// A Firing is the inputs of one call.
type Firing struct {
	Integers [Integers]int64
	Bytes    string // for buf
	Text     string // for str, with no NUL
}

const tryStart, tryEnd = "\x01", "\x02"

// Script returns the program as gtr takes it.
func (p Program) Script() string { return p.text("try(", ")") }

// PlainLua returns the program with each try taking a function, on the same lines.
func (p Program) PlainLua() string { return p.text("try(function() return ", " end)") }

func (p Program) text(start, end string) string {
	return strings.NewReplacer(tryStart, start, tryEnd, end).Replace(strings.Join(p.Lines, "\n")) + "\n"
}

type generator struct {
	*rand.Rand
	lines  []string
	indent int
	names  int

	shapes []luaType
	tables []container
	maps   []container
	scope
	*body
}

// A scope is what one block can see and do.
type scope struct {
	variables []variable
	functions []*function
	labels    []string // that goto may reach
	inLoop    bool
	loops     int // around the block, in its function
	copies    int // of the block, if the loops around it are unrolled
	turns     int // how often at most the block runs in one call
	nesting   int
}

// A body is the function that is being written.
type body struct {
	*function
	budget int  // the cost at which it ends
	trying bool // a fault would be caught
	quiet  bool // the current expression may have no effect
}

// Generate returns the program of a seed.
func Generate(seed uint64) Program {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	g.line("local module = {}")
	g.declareConstants()
	pendingStores := g.declareState()
	for range g.IntN(4) {
		g.declareFunction()
	}
	longestBytes, longestText := pick(g, 8, 12, 24, 24, 70, 300, 1000), pick(g, 7, 15, 38, 254)
	g.line("return function(args)")
	g.inFunction(&function{effect: assigns, isProbe: true}, pick(g, 40, 60, 80, 120, 160, 240, 320, 480, 1200), func() {
		for i := range Integers {
			g.line("local %s = args[%d]", g.declare(variable{luaType: integerType, input: true}), i+1)
		}
		g.line(`local %s = buf(args[%d], args[%d], %d) or ""`, g.declare(variable{luaType: textType(longestBytes), input: true}), BytesAddress, BytesLength, longestBytes)
		g.line(`local %s = str(args[%d], %d) or ""`, g.declare(variable{luaType: textType(longestText), input: true}), TextAddress, longestText+2)
		for _, m := range pendingStores {
			g.line("if %s & 1 == 0 then %s[%s] = %s end", g.input(), m.name, g.literal(m.key), g.literal(m.value))
		}
		for range g.IntN(12) {
			g.local()
		}
		for g.cost < g.budget {
			g.statement()
		}
		g.printAll(g.variables)
	})
	g.line("end")

	p := Program{Lines: g.lines, Firings: make([]Firing, 8)}
	for i := range p.Firings {
		f := &p.Firings[i]
		for j := range f.Integers {
			f.Integers[j] = g.number()
		}
		f.Bytes, f.Text = g.word(longestBytes), strings.ReplaceAll(g.word(longestText), "\x00", "0")
	}
	return p
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) line(format string, args ...any) {
	g.lines = append(g.lines, strings.Repeat("  ", g.indent)+fmt.Sprintf(format, args...))
}

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) declare(v variable) string {
	v.name = g.name([...]string{integer: "n", boolean: "b", text: "s", record: "r"}[v.kind])
	g.variables = append(g.variables, v)
	return v.name
}

// nested writes the lines of an inner block.
func (g *generator) nested(write func()) {
	outer := g.scope
	g.variables, g.functions, g.labels = slices.Clip(g.variables), slices.Clip(g.functions), slices.Clip(g.labels)
	g.indent++
	g.nesting++
	write()
	g.indent--
	g.scope = outer
}

// spend accounts for code that is about n times as large as an addition.
func (g *generator) spend(n int) { g.cost += n * g.copies }

// mayFault reports whether to write something that may well fault. Outside try
// that is rare, so that most firings get to their end.
func (g *generator) mayFault() bool { return g.trying && g.oneIn(2) || g.oneIn(25*g.turns) }

func each[T any](items []T, write func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = write(item)
	}
	return strings.Join(texts, ", ")
}
