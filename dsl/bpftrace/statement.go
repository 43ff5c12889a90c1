package bpftrace

import (
	"strconv"

	"gtr/dsl/bpftrace/ast"
)

// A loop is the innermost one that the walk is in.
type loop struct {
	depth     int
	continues bool
}

func (l *loop) label() string { return "continue" + choose(l.depth > 1, strconv.Itoa(l.depth), "") }

// statements writes a block's statements in a scope of their own. The one that gives the block its value goes to last.
func (t *translator) statements(block *ast.Block, last func(ast.Node)) {
	t.inBlock(func() {
		drained := t.pairClears(block.Statements)
		for i, s := range block.Statements {
			outer := t.statementAt
			t.statementAt = s.Span()
			t.withNotes(s.Notes, func() {
				switch isPrint, isPaired := drained[i]; {
				case block.HasValue && i == len(block.Statements)-1 && !isPaired:
					last(s.Node)
				case !isPaired:
					t.statement(s.Node)
				case isPrint:
					t.guard(func() { t.printMap(s.Node.(*ast.Call), "bt.drain") })
				}
			})
			t.statementAt = outer
		}
		t.comments(block.Closing)
	})
}

// body returns a branch or a loop's body as it stands between the opening and the end.
func (t *translator) body(node ast.Node) string {
	return indented(t.capture(func() {
		if block, isBlock := node.(*ast.Block); isBlock {
			t.statements(block, t.statement)
		} else {
			t.statement(node)
		}
	}))
}

func (t *translator) statement(node ast.Node) {
	t.guard(func() {
		t.nest(node.Span())
		node, in := t.unalias(node)
		t.within(in, func() { t.perform(node) })
		t.depth--
	})
}

func (t *translator) perform(node ast.Node) {
	switch n := node.(type) {
	case *ast.Assign:
		t.assign(n)
	case *ast.Step:
		t.increment(n)
	case *ast.Let:
		t.let(n, n)
	case *ast.Block:
		t.line("do%send", t.body(n))
	case *ast.If:
		t.ifChain(n)
	case *ast.Loop:
		t.repeat(n)
	case *ast.For:
		t.forLoop(n)
	case *ast.Jump:
		t.jump(n)
	case *ast.Call:
		t.callStatement(n)
	default:
		t.discard(node)
	}
}

func (t *translator) callStatement(c *ast.Call) {
	if m := t.macroFor(c); m != nil {
		var body string
		t.expand(m, c, func() { body = t.body(m.Body) })
		t.line("do -- %s%send", m.Name, body)
	} else if c.Name == "delete" {
		m, key := t.deleted(c)
		t.line("%s", choose(m.isPerCPU(), "bt.delete("+m.lua+", "+key.code+")", m.lua+"["+key.code+"] = nil"))
	} else {
		t.discard(c)
	}
}

// discard evaluates an expression for its effects.
func (t *translator) discard(node ast.Node) {
	before := t.effects
	if v := t.expression(node); v.kind != void && t.effects != before {
		t.line("local _ = %s", t.plain(v).code)
	}
}

// test returns a condition. If that has failed, the branches are still walked, for the types that they give.
func (t *translator) test(node ast.Node) value {
	condition := prefix(boolType, "false")
	t.guard(func() { condition = t.condition(node) })
	return condition
}

// pruned returns the branch that an "if comptime" takes, which may be nil.
func (t *translator) pruned(n *ast.If) (branch ast.Node, is bool) {
	if unary, isUnary := n.Condition.(*ast.Unary); !isUnary || unary.Op != "comptime" {
		return nil, false
	}
	return choose(t.condition(n.Condition).isTrue(), n.Then, n.Else), true
}

func (t *translator) ifChain(n *ast.If) {
	if branch, isPruned := t.pruned(n); isPruned {
		if branch != nil {
			t.statement(branch)
		}
		return
	} else if n.Then == nil {
		t.discard(n)
		return
	}
	text, wasDead := "", t.isDead
	for keyword, restIsDead := "if ", wasDead; ; keyword = "elseif " {
		condition := t.test(n.Condition)
		t.isDead = restIsDead || condition.isLiteral && !condition.isTrue()
		text += keyword + t.origins.mark(n.At, condition.code) + " then" + t.body(n.Then)
		restIsDead = restIsDead || condition.isLiteral && condition.isTrue()
		t.isDead = restIsDead
		next, goesOn := n.Else.(*ast.If)
		if goesOn {
			_, isUnary := next.Condition.(*ast.Unary)
			goesOn = next.Then != nil && (!isUnary || next.Condition.(*ast.Unary).Op != "comptime")
		}
		if !goesOn {
			break
		}
		n = next
	}
	if n.Else != nil {
		text += "else" + t.body(n.Else)
	}
	t.isDead = wasDead
	t.line("%send", text)
}

// loopBody is body for a loop that break and continue refer to. first may add statements at its start.
func (t *translator) loopBody(block *ast.Block, first func()) string {
	outer, l := t.loop, &loop{depth: 1}
	if outer != nil {
		l.depth = outer.depth + 1
	}
	t.loop = l
	text := t.capture(func() {
		first()
		if t.statements(block, t.statement); l.continues {
			t.line("::%s::", l.label())
		}
	})
	t.loop = outer
	return indented(text)
}

func (t *translator) repeat(n *ast.Loop) {
	if n.Word == "while" {
		t.line("while %s do%send", t.test(n.Head).code, t.loopBody(n.Body, func() {}))
		return
	}
	const mostTurns = 100
	turns := t.constantInt(n.Head, "the count of unroll", 1, mostTurns)
	// In bpftrace a jump in the body would belong to the loop around the unroll.
	outer := t.loop
	t.loop = nil
	t.line("for _ = 1, %d do%send", turns, t.body(n.Body))
	t.loop = outer
}

func (t *translator) forLoop(n *ast.For) {
	if t.scope.find(n.Name) != nil {
		fail(n.At, "%s is in use already", n.Name)
	}
	t.inBlock(func() {
		v, head, first := t.newVariable(n, n.Name), "", func() {}
		t.guard(func() {
			t.assigning = v.slot
			if n.To != nil {
				head = t.rangeHead(n, v)
			} else {
				head, first = t.mapHead(n, v)
			}
			t.assigning = nil
		})
		t.scope.add(n.Name, v)
		t.line("for %s do%send", head, t.loopBody(n.Body, first))
	})
}

func (t *translator) rangeHead(n *ast.For, v *variable) string {
	from, to := t.integer(n.From), t.integer(n.To)
	v.widen(choose(from.size == to.size, from.valueType, promote(from.valueType, to.valueType)), n.Name, n.At)
	last := infix(int64Type, to, "-", number(1))
	if to.isLiteral && !luaName.MatchString(to.code) {
		last = number(to.bits() - 1)
	}
	return v.lua + " = " + from.code + ", " + last.code
}

func (t *translator) mapHead(n *ast.For, v *variable) (head string, first func()) {
	m := t.keyedMap(n.From, "for")
	held := t.readable(m, n.From.Span())
	if m.isPerCPU() {
		refuse(n.From.Span(), "a loop over a map of "+m.value.get().String())
	}
	v.widen(recordOf(tuple, []field{{"", m.key.get()}, {"", held}}), n.Name, n.At)
	key, item := t.local("key"), t.local("value")
	return key + ", " + item + " in pairs(" + m.lua + ")", func() { t.line("local %s = { %s, %s }", v.lua, key, item) }
}

func (t *translator) jump(n *ast.Jump) {
	if n.Value != nil {
		t.discard(n.Value)
	}
	switch {
	case n.Word == "return" && t.inExpression:
		refuse(n.At, "a return inside an expression")
	case n.Word == "return":
		t.line("return")
	case t.loop == nil:
		refuse(n.At, "a "+n.Word+" that is not directly in a for or a while")
	case n.Word == "break":
		t.line("break")
	default:
		t.loop.continues = true
		t.line("goto %s", t.loop.label())
	}
}
