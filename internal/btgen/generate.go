// Package btgen writes random programs in bpftrace's language, for a comparison of gtr with bpftrace itself. They
// compute with integers of each width and sign, casts, and maps. They avoid the few shapes at which bpftrace 0.27 gives
// a result that its own manual rules out, and a comment says so at each.
//
// The package is test support, and imports nothing of gtr.
package btgen

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Program returns one line that holds a begin probe. Many can share a script, since all that one prints has its number.
func Program(seed uint64, number int) string {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, uint64(number))), tag: fmt.Sprintf("p%d_", number)}
	if g.IntN(3) > 0 {
		g.keyCast = g.cast()
	}
	if g.IntN(2) == 0 {
		g.amountCast = g.cast()
	}
	var statements []string
	for range 3 {
		statements = append(statements, g.declare())
	}
	for range 3 + g.IntN(5) {
		statements = append(statements, g.statement(1))
	}
	for _, name := range g.variables {
		statements = append(statements, g.show(name))
	}
	return "begin { " + strings.Join(statements, " ") + " }"
}

var tagged = regexp.MustCompile(`^[(@]?p(\d+)_`)

// Results splits the output of a script by the numbers of its programs. The lines of each are sorted, since keys that
// have equal values come in no set order.
func Results(output string) map[int][]string {
	results, number := map[int][]string{}, -1
	for line := range strings.SplitSeq(output, "\n") {
		if match := tagged.FindStringSubmatch(line); match != nil {
			number, _ = strconv.Atoi(match[1])
		} else if !strings.HasSuffix(line, "|") { // A bar belongs to the histogram that was named last.
			continue
		}
		results[number] = append(results[number], line)
	}
	for _, lines := range results {
		slices.Sort(lines)
	}
	return results
}

const arithmetic = "+ - * / % & | ^"

type generator struct {
	*rand.Rand
	tag       string
	variables []string
	// These say which of the program's maps have been assigned to, so that they may be read.
	hasScalar, hasTable bool
	aggregate           string
	// keyCast and amountCast, if they are set, give all keys and all aggregated values one type.
	keyCast, amountCast string
	shown               int
}

func (g *generator) pick(choices string) string {
	all := strings.Fields(choices)
	return all[g.IntN(len(all))]
}

func (g *generator) cast() string {
	return "(" + g.pick("int8 uint8 int16 uint16 int32 uint32 int64 uint64") + ")"
}

// literal favours the numbers at the edges of the types.
func (g *generator) literal() string {
	switch g.IntN(4) {
	case 0:
		return g.pick(`127 128 255 256 32767 32768 65535 0x7fffffff 0x80000000 0xffffffff 0x100000000 0x7fffffffffffffff
			0x8000000000000000 0xffffffffffffffff (-128) (-129) (-32768) (-32769) (-2147483648) (-2147483649) (-9223372036854775807)`)
	case 1:
		return strconv.FormatUint(g.Uint64()>>g.IntN(64), 10)
	}
	return fmt.Sprintf("(%d)", g.IntN(16)-5)
}

func (g *generator) variable() string { return g.variables[g.IntN(len(g.variables))] }

func (g *generator) declare() string {
	name, value := fmt.Sprintf("$v%d", len(g.variables)), g.literal()
	switch g.IntN(4) {
	case 0:
	case 1:
		if len(g.variables) > 0 {
			value = g.expression(2)
		}
	default:
		value = g.cast() + value
	}
	g.variables = append(g.variables, name)
	return name + " = " + value + ";"
}

// key takes few values, so that operations meet at the same entry.
func (g *generator) key() string {
	if g.IntN(2) == 0 {
		return g.keyCast + g.pick("0 1 2 (-1) 300")
	}
	return g.keyCast + g.variable()
}

// canFindKeys reports whether has_key and delete may be used. If a map's keys have several widths, bpftrace can give
// those two a key that is too narrow, and they then miss the entry.
func (g *generator) canFindKeys() bool { return g.hasTable && g.keyCast != "" }

func (g *generator) entry() string { return "@" + g.tag + "table[" + g.key() + "]" }

// operand may be a literal. Two literals are folded before the program runs, by rules of their own.
func (g *generator) operand(depth int) string {
	switch g.IntN(12) {
	case 0, 1, 2:
		return g.literal()
	case 3:
		return fmt.Sprintf("(%d %s %d)", g.IntN(600)-300, g.pick("+ - * & | ^ / %"), 1+g.IntN(300))
	}
	return g.expression(depth)
}

func (g *generator) expression(depth int) string {
	if depth == 0 {
		return g.leaf()
	}
	switch g.IntN(10) {
	case 0:
		return g.leaf()
	case 1, 2:
		return "(" + g.cast() + g.operand(depth-1) + ")"
	case 3:
		return g.unary(depth - 1)
	case 4: // A shift by 64 or more has no defined result.
		return fmt.Sprintf("(%s %s (%s & 63))", g.operand(depth-1), g.pick("<< >>"), g.expression(depth-1))
	case 5:
		return fmt.Sprintf("(%s ? %s : %s)", g.condition(depth-1), g.branch(depth-1), g.branch(depth-1))
	case 6:
		return "(" + g.cast() + g.condition(depth-1) + ")"
	}
	return g.pair(depth-1, arithmetic)
}

// branch is an operand of ?:. bpftrace aborts if that is a literal which only a uint64 holds, and the other is signed.
func (g *generator) branch(depth int) string {
	text := g.operand(depth)
	if n, err := strconv.ParseUint(text, 0, 64); err == nil && n > math.MaxInt64 {
		return "(uint64)" + text
	}
	return text
}

// unary applies - or ~. bpftrace leaves the result as narrow as the operand, although it gives it a type of 64 bits.
// Only another operator then widens it properly.
func (g *generator) unary(depth int) string {
	if g.IntN(2) == 0 {
		return "(" + g.pick("- ~") + g.pair(depth, arithmetic) + ")"
	}
	return fmt.Sprintf("((%s%s) %s %s)", g.pick("- ~"), g.expression(depth), g.pick(arithmetic), g.operand(depth))
}

// pair joins two operands, of which at most one is a literal.
func (g *generator) pair(depth int, operators string) string {
	x, y := g.expression(depth), g.operand(depth)
	if g.IntN(2) == 0 {
		x, y = y, x
	}
	return "(" + x + " " + g.pick(operators) + " " + y + ")"
}

func (g *generator) leaf() string {
	switch choice := g.IntN(10); {
	case choice < 2 && g.hasTable:
		return g.entry()
	case choice == 2 && g.hasScalar:
		return "@" + g.tag + "scalar"
	case choice == 3 && g.hasTable:
		return "len(@" + g.tag + "table)"
	}
	return g.variable()
}

func (g *generator) condition(depth int) string {
	switch choice := g.IntN(8); {
	case choice == 0 && depth > 0:
		return "(" + g.condition(depth-1) + g.pick("&& ||") + g.condition(depth-1) + ")"
	case choice == 1:
		return "(!" + g.expression(depth) + ")"
	case choice == 2 && g.canFindKeys():
		return "has_key(@" + g.tag + "table, " + g.key() + ")"
	}
	return g.pair(depth, "== != < <= > >=")
}

// show prints a value, by its own type or by a format's.
func (g *generator) show(value string) string {
	if g.shown++; g.IntN(3) == 0 {
		return fmt.Sprintf(`printf("%s%d %s\n", %s);`, g.tag, g.shown, g.pick("%d %u %x %ld %lu %lld %llx %hhd %hu"), value)
	}
	return fmt.Sprintf(`print(("%s%d", %s));`, g.tag, g.shown, value)
}

func (g *generator) update(place string) string {
	if g.IntN(4) == 0 {
		return place + g.pick("++ --") + ";"
	}
	return place + " " + g.pick("= = += -= *= /= %= &= |= ^=") + " " + g.operand(1) + ";"
}

func (g *generator) statement(depth int) string {
	switch choice := g.IntN(12); {
	case choice == 0:
		return g.update(g.variable())
	case choice == 1 && g.hasScalar:
		return g.update("@" + g.tag + "scalar")
	case choice == 1:
		defer func() { g.hasScalar = true }()
		return "@" + g.tag + "scalar = " + g.operand(1) + ";"
	case choice < 6 && !g.hasTable:
		defer func() { g.hasTable = true }()
		return g.entry() + " = " + g.operand(1) + ";"
	case choice < 4:
		return g.update(g.entry())
	case choice == 4 && g.canFindKeys():
		return g.show("delete(@" + g.tag + "table, " + g.key() + ")")
	case choice == 5: // The order of the entries makes no difference to a sum.
		return fmt.Sprintf("{ $sum = (uint64)0; for ($kv : @%stable) { $sum += (uint64)($kv.0 ^ $kv.1); } %s }", g.tag, g.show("$sum"))
	case choice < 8:
		return g.aggregation()
	case choice == 8 && depth > 0:
		return fmt.Sprintf("if (%s) { %s } else { %s }", g.condition(1), g.statement(depth-1), g.statement(depth-1))
	}
	return g.show(g.expression(3))
}

func (g *generator) aggregation() string {
	if g.aggregate == "" {
		// Given both signs, bpftrace's stats takes that of whichever value it happens to check first.
		if g.aggregate = g.pick("count sum min max avg stats hist"); g.aggregate == "stats" && g.amountCast == "" {
			g.amountCast = g.pick("(int64) (uint64)")
		}
	}
	place := fmt.Sprintf("@%s%s[%s]", g.tag, g.aggregate, g.pick("0 0 1"))
	if g.aggregate == "count" {
		return place + " = count();"
	}
	return fmt.Sprintf("%s = %s(%s); %[1]s = %[2]s(%[4]s);", place, g.aggregate, g.amount(), g.amount())
}

// amount has the map's one type, or else 64 bits. bpftrace extends a narrow value by the map's sign, not by its own.
func (g *generator) amount() string {
	if g.amountCast != "" {
		return g.amountCast + g.operand(1)
	}
	return g.pair(0, arithmetic)
}
