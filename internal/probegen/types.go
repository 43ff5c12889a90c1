package probegen

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

type kind uint8

const (
	integer kind = iota
	boolean
	text
	record
)

// A luaType is the set of values that an expression may have.
type luaType struct {
	kind     kind
	optional bool // it may be nil
	longest  int  // of a string
	shape    *shape
}

// A shape is a record's fields. If they have no names, they are of one type.
type shape struct {
	names  []string
	fields []luaType
}

var (
	integerType = luaType{kind: integer}
	booleanType = luaType{kind: boolean}
)

func textType(longest int) luaType { return luaType{kind: text, longest: longest} }

func (t luaType) orNil() luaType {
	t.optional = true
	return t
}

func (t luaType) notNil() luaType {
	t.optional = false
	return t
}

// holds reports whether a value of the other type is one of t.
func (t luaType) holds(other luaType) bool {
	return t.kind == other.kind && t.shape == other.shape && t.longest >= other.longest && (t.optional || !other.optional)
}

// selector returns what follows a record to name field i.
func (s *shape) selector(i int) string {
	if s.names == nil {
		return fmt.Sprintf("[%d]", i+1)
	}
	return "." + s.names[i]
}

// A variable is a local, or a field inside one or inside a shared record.
type variable struct {
	luaType
	name       string
	assignable bool
	// open says that it is a record whose fields are assigned to. Such a record is
	// never chosen at run time.
	open     bool
	readOnly bool // an open record, in a function that may not change it
	shared   bool
	input    bool // known only at run time
}

// places returns the variables and their fields for which wanted holds.
func (g *generator) places(wanted func(variable) bool) (found []variable) {
	var visit func(v variable)
	visit = func(v variable) {
		if wanted(v) {
			found = append(found, v)
		}
		if v.kind == record && !v.optional {
			for i, field := range v.shape.fields {
				visit(variable{luaType: field, name: v.name + v.shape.selector(i), assignable: v.open && !v.readOnly, shared: v.shared})
			}
		}
	}
	for _, v := range g.variables {
		visit(v)
	}
	return found
}

// lists returns the records whose fields have positions.
func (g *generator) lists() []variable {
	return g.places(func(v variable) bool { return v.kind == record && !v.optional && v.shape.names == nil })
}

func (g *generator) scalarType() luaType {
	return pick(g, integerType, integerType, integerType, integerType, booleanType, g.someText(), g.someText())
}

func (g *generator) someText() luaType {
	return textType(pick(g, 3, 8, 9, 24, 24, 24, 70, 70, 300, 1000))
}

func (g *generator) solidType() luaType {
	if len(g.shapes) > 0 && g.oneIn(5) {
		return pick(g, g.shapes...)
	}
	return g.scalarType()
}

func (g *generator) anyType() luaType {
	t := g.solidType()
	t.optional = g.oneIn(6)
	return t
}

func (g *generator) newShape() luaType {
	s := &shape{fields: slices.Repeat([]luaType{g.scalarType()}, 1+g.IntN(4))}
	if !g.oneIn(3) {
		for i := range s.fields {
			s.names, s.fields[i] = append(s.names, string(rune('w'+i))), g.anyType()
		}
	}
	return luaType{kind: record, shape: s}
}

// number returns an integer, most often a small one or one at an edge.
func (g *generator) number() int64 {
	switch g.IntN(8) {
	case 0:
		return int64(g.Uint64())
	case 1:
		return pick[int64](g, math.MinInt64, math.MaxInt64, math.MinInt32, math.MaxInt32, math.MaxUint32, 1<<53, 64, -64) + g.Int64N(3) - 1
	case 2:
		return (1<<g.IntN(64) - g.Int64N(2)) * pick[int64](g, 1, -1)
	case 3:
		return g.Int64N(600) - 300
	}
	return g.Int64N(11) - 3
}

// word returns a string that is likely to equal, start or hold another.
func (g *generator) word(longest int) string {
	var word string
	for range pick(g, 0, 1, 1, 1, 2, 2, 3, 6, longest) {
		word += pick(g, "a", "a", "b", "ab", "w", "/", "abababab", "\x00", "\x02", "\xff", "-1")
	}
	return word[:min(len(word), longest)]
}

func integerLiteral(n int64) string {
	switch {
	case n == math.MinInt64:
		return "math.mininteger"
	case n < -1000:
		return fmt.Sprintf("%#x", uint64(n))
	case n < 0:
		return fmt.Sprintf("(%d)", n)
	}
	return fmt.Sprint(n)
}

// Quote returns a string as a Lua literal.
func Quote(s string) string {
	var quoted strings.Builder
	for _, b := range []byte(s) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&quoted, `\x%02x`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return `"` + quoted.String() + `"`
}

// literal returns a constant with no nil in it.
func (g *generator) literal(t luaType) string {
	switch t.kind {
	case integer:
		return integerLiteral(g.number())
	case boolean:
		return pick(g, "true", "false")
	case text:
		return Quote(g.word(t.longest))
	}
	return g.constructor(t.shape, g.literal)
}

func (g *generator) constructor(s *shape, value func(luaType) string) string {
	if s.names == nil {
		return "{" + each(s.fields, value) + "}"
	}
	return "{" + each(g.Perm(len(s.fields)), func(i int) string { return s.names[i] + " = " + value(s.fields[i]) }) + "}"
}
