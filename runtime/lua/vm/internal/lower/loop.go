package lower

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"gtr/dsl/syntax"
)

// loop lowers a loop to "while true" with breaks. Only a numeric for loop with a small start and
// step stays a for loop.
func (l *lowerer) loop(s syntax.Stmt) ast.Stmt {
	l.branch(s)
	outer := l.frame.loop
	defer func() { l.frame.loop = outer }()
	l.frame.loop = l.frame.deferred
	switch s := s.(type) {
	case *syntax.While:
		return forever([]ast.Stmt{l.jumpTarget(), l.breakIf(s, not(l.value(s.Cond)))}, l.block(s.Body))
	case *syntax.Repeat:
		return l.repeat(s)
	case *syntax.NumericFor:
		return l.numericFor(s)
	}
	return l.genericFor(s.(*syntax.GenericFor))
}

func forever(head, body []ast.Stmt) ast.Stmt {
	return &ast.WhileStmt{Condition: &ast.TrueExpr{}, Stmts: append(head, body...)}
}

func not(e ast.Expr) ast.Expr { return &ast.UnaryNotOpExpr{Expr: e} }

func (l *lowerer) breakIf(loop syntax.Stmt, condition ast.Expr) ast.Stmt {
	return &ast.IfStmt{Condition: condition, Then: l.leave(loop, l.frame.loop, &ast.BreakStmt{})}
}

func (l *lowerer) repeat(s *syntax.Repeat) ast.Stmt {
	body := l.statements(s.Body)
	body = append(body, l.breakIf(s, l.value(s.Cond)))
	body = append(body, l.closeTo(s, l.frame.loop)...)
	l.frame.deferred = l.frame.loop
	return forever([]ast.Stmt{l.jumpTarget()}, body)
}

// smallInt returns the value of a small integer numeral; a missing one is 1. A loop with such a
// start and step would run for years before float64 counted inexactly, so it can use gopher-lua's
// own for instruction.
func (l *lowerer) smallInt(e syntax.Expr) (lua.LNumber, bool) {
	const largest = 16
	if e == nil {
		return 1, true
	}
	n, ok := l.literal(e).(lua.LNumber)
	return n, ok && n >= -largest && n <= largest && n == lua.LNumber(int(n))
}

func (l *lowerer) numericFor(s *syntax.NumericFor) ast.Stmt {
	start, smallStart := l.smallInt(s.Start)
	if step, smallStep := l.smallInt(s.Step); smallStart && smallStep && step != 0 {
		limit := l.callHelper(s, l.helpers.Limit, l.value(s.Limit))
		names, prologue := l.bind([]*syntax.Variable{s.Var})
		return &ast.NumberForStmt{
			Name: names[0], Init: l.constant(start), Limit: limit, Step: l.constant(step),
			Stmts: slices.Concat([]ast.Stmt{l.jumpTarget()}, prologue, l.block(s.Body)),
		}
	}
	bounds := []ast.Expr{l.value(s.Start), l.value(s.Limit)}
	if s.Step != nil {
		bounds = append(bounds, l.value(s.Step))
	}
	numbers, name := l.fresh(), NameOf(s.Var)
	head := []ast.Stmt{declare(name, l.callHelper(s, l.helpers.RangeNext, ident(numbers))), breakOn(not(ident(name)))}
	_, prologue := l.bind([]*syntax.Variable{s.Var})
	return do(declare(numbers, l.callHelper(s, l.helpers.Range, bounds...)), forever(append(head, prologue...), l.block(s.Body)))
}

// breakOn breaks out of a for loop at the top of an iteration. No closure has captured the loop's
// variables yet, so unlike breakIf it has nothing to close.
func breakOn(condition ast.Expr) ast.Stmt {
	return &ast.IfStmt{Condition: condition, Then: []ast.Stmt{&ast.BreakStmt{}}}
}

func (l *lowerer) genericFor(s *syntax.GenericFor) ast.Stmt {
	next, state, control := l.fresh(), l.fresh(), l.fresh()
	start := &ast.LocalAssignStmt{
		Names: []string{next, state, control},
		Exprs: []ast.Expr{spread(l.callHelper(s, l.helpers.Iterate, l.values(s.Values)...))},
	}
	l.frame.deferred++
	l.frame.loop++
	names, prologue := l.bind(s.Vars)
	head := []ast.Stmt{
		&ast.LocalAssignStmt{Names: names, Exprs: []ast.Expr{spread(l.callAt(s, ident(next), ident(state), ident(control)))}},
		breakOn(&ast.RelationalOpExpr{Operator: "==", Lhs: ident(names[0]), Rhs: &ast.NilExpr{}}),
		assign(ident(control), ident(names[0])),
	}
	loop := forever(append(head, prologue...), l.block(s.Body))
	end := run(l.closing(s, l.frame.deferred-1))
	l.frame.deferred--
	return do(start, loop, end)
}
