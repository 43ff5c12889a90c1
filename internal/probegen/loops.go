package probegen

import (
	"fmt"
	"slices"
)

const (
	maxLoops = 4   // nested in each other
	maxTurns = 200 // of the innermost, in one firing
	// unrolled is the most copies that gtr makes of a loop's body when it has the choice.
	unrolled = 16
)

func (g *generator) loop() {
	most := min(maxTurns/g.turns, pick(g, 2, 3, 5, 5, 20))
	if g.loops < maxLoops && most >= 2 {
		g.spend(5)
		pick(g, g.constantFor, g.runTimeFor, g.runTimeFor, g.while, g.repeat, g.overTable, g.overRecord, g.overIterator)(most)
	}
}

// turning writes the body of a loop, with the loop's variables in scope.
func (g *generator) turning(turns, copies int, variables ...variable) {
	g.nested(func() {
		g.variables = append(g.variables, variables...)
		g.inLoop, g.loops, g.turns, g.copies = true, g.loops+1, g.turns*turns, g.copies*copies
		g.deepest, g.mostTurns = max(g.deepest, g.loops), max(g.mostTurns, g.turns)
		pick(g, g.statements, g.statements, g.skippable)()
	})
}

// copiesFor returns how many copies gtr makes of a loop with a constant count.
func (g *generator) copiesFor(count int) int {
	if count*g.copies > unrolled {
		return 1
	}
	return max(count, 1)
}

// control returns a loop's control variable. Assigning to one does not affect the loop.
func (g *generator) control(t luaType) variable {
	return variable{luaType: t, name: g.name("i"), assignable: g.oneIn(4)}
}

func (g *generator) constantFor(most int) {
	i, count := g.control(integerType), g.IntN(most+1)
	first, step := g.number(), pick[int64](g, 1, 1, 1, -1, 2, -3, 1<<40)
	last := first + int64(count-1)*step
	if count == 0 || last < first != (step < 0) {
		first, last, step = 1, int64(count), 1
	}
	g.line("for %s = %s, %s, %s do", i.name, integerLiteral(first), integerLiteral(last), integerLiteral(step))
	g.turning(max(count, 1), g.copiesFor(count), i)
	g.line("end")
}

func (g *generator) runTimeFor(most int) {
	i, first := g.control(integerType), g.name("first")
	g.line("local %s = %s", first, g.value(integerType))
	// A limit that overflows ends up on the wrong side of the start, and the loop then does not
	// run.
	distance := fmt.Sprintf("%s %% %d", g.input(), most)
	switch g.IntN(4) {
	case 0:
		g.line("for %s = 1, %s %% %d do", i.name, first, most+1)
	case 1:
		g.line("for %s = %s, %[2]s + %s, %s do", i.name, first, distance, pick(g, "1", "2", g.input()+" % 3 + 1", "math.maxinteger"))
	case 2:
		g.line("for %s = %s, %[2]s - %s, %s do", i.name, first, distance, pick(g, "-1", "-2", g.input()+" % 3 - 3", "math.mininteger"))
	default:
		step := g.input() + " | 1"
		if g.isProbe && g.mayFault() {
			step = g.input()
		}
		g.line("for %s = %s %% %d, %s, %s do", i.name, first, most, distance, step)
	}
	g.turning(most, g.copiesFor(most), i)
	g.line("end")
}

func (g *generator) while(most int) {
	count := variable{luaType: integerType, name: g.name("turn")}
	g.line("local %s = 0", count.name)
	g.line("while %s < %d and %s do", count.name, most, pick(g, "true", g.condition(1)))
	g.line("  %s = %[1]s + 1", count.name)
	g.turning(most, 1, count)
	g.line("end")
}

func (g *generator) repeat(most int) {
	count, done := variable{luaType: integerType, name: g.name("turn")}, g.name("done")
	g.line("local %s = 0", count.name)
	g.line("repeat")
	g.line("  %s = %[1]s + 1", count.name)
	g.line("  local %s = %s >= %d", done, count.name, most)
	g.line("  do")
	g.indent++
	g.turning(most, 1, count)
	g.indent--
	g.line("  end")
	g.line("until %s or %s", done, pick(g, "false", g.condition(0)))
}

func (g *generator) overTable(int) {
	if len(g.tables) == 0 {
		return
	}
	t := pick(g, g.tables...)
	key, value := g.control(t.key), g.control(t.value)
	if t.length > 0 && t.length*g.turns <= maxTurns {
		g.line("for %s, %s in ipairs(%s) do", key.name, value.name, t.name)
		g.turning(t.length, g.copiesFor(t.length), key, value)
		g.line("end")
		return
	}
	g.spend(4 * unrolled)
	mask := g.input()
	g.locals("0", integerType)
	total := g.variables[len(g.variables)-1].name
	g.line("for %s, %s in pairs(%s) do %s = %[4]s + %s * (%s ~ %s) end", key.name, value.name, t.name, total, digest(key), digest(value), mask)
}

// digest returns an integer that depends on a variable.
func digest(v variable) string {
	switch {
	case v.optional || v.kind == boolean:
		return fmt.Sprintf("(%s == nil and 3 or %[1]s == true and 5 or 7)", v.name)
	case v.kind == text:
		return fmt.Sprintf("(#%s + (%[1]s:byte(-1) or 1))", v.name)
	case v.kind == record:
		return digest(variable{luaType: v.shape.fields[0], name: v.name + v.shape.selector(0)})
	}
	return v.name
}

func (g *generator) overRecord(int) {
	// The record is never an open one, which the body might change.
	lists := slices.DeleteFunc(g.lists(), func(v variable) bool { return v.open || len(v.shape.fields)*g.turns > maxTurns })
	if len(lists) == 0 {
		return
	}
	list := pick(g, lists...)
	key, value := g.control(integerType), g.control(list.shape.fields[0])
	g.line("for %s, %s in ipairs(%s) do", key.name, value.name, list.name)
	g.turning(len(list.shape.fields), len(list.shape.fields), key, value)
	g.line("end")
}

func (g *generator) overIterator(most int) {
	i, value := g.control(integerType), g.control(integerType.orNil())
	g.line("for %s, %s in function(last, i) if i < last then return i + 1, i * %s end end, %s %% %d, 0 do",
		i.name, value.name, g.input(), g.value(integerType), most+1)
	g.turning(most, 1, i, value)
	g.line("end")
}
