package lower

import (
	"slices"
	"strconv"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"gtr/dsl/syntax"
)

// block lowers statements that have a scope of their own.
func (l *lowerer) block(body []syntax.Stmt) []ast.Stmt {
	// At the labels that end a block, its locals are out of scope already.
	tail := len(body)
	for ; tail > 0; tail-- {
		label, ok := body[tail-1].(*syntax.Label)
		if !ok {
			break
		}
		l.frame.labels[label] = l.frame.deferred
	}
	outer, locals := l.frame.deferred, l.frame.locals
	lowered := l.statements(body[:tail])
	if tail > 0 {
		lowered = append(lowered, l.closeTo(body[tail-1], outer)...)
	}
	l.frame.deferred, l.frame.locals = outer, locals
	if tail == len(body) {
		return lowered
	}
	return append([]ast.Stmt{do(lowered...)}, l.statements(body[tail:])...)
}

func (l *lowerer) statements(body []syntax.Stmt) []ast.Stmt {
	deferred := l.frame.deferred
	for _, s := range body {
		switch s := s.(type) {
		case *syntax.Label:
			l.frame.labels[s] = deferred
		case *syntax.Local:
			if slices.ContainsFunc(s.Vars, isClosing) {
				deferred++
			}
		}
	}
	var lowered []ast.Stmt
	for _, s := range body {
		lowered = append(lowered, l.statement(s)...)
	}
	return lowered
}

func isClosing(v *syntax.Variable) bool { return v.Attrib == syntax.Close }

// closeTo returns statements that close to-be-closed values until depth of them are left.
func (l *lowerer) closeTo(node syntax.Node, depth int) []ast.Stmt {
	if l.frame.deferred == depth {
		return nil
	}
	return []ast.Stmt{run(l.closing(node, depth))}
}

func (l *lowerer) closing(node syntax.Node, depth int, results ...ast.Expr) *ast.FuncCallExpr {
	count := l.constant(l.helpers.Int(int64(l.frame.deferred - depth)))
	return l.callHelper(node, l.helpers.Close, append([]ast.Expr{count}, results...)...)
}

func (l *lowerer) statement(s syntax.Stmt) []ast.Stmt {
	switch s := s.(type) {
	case *syntax.Local:
		return l.local(s)
	case *syntax.LocalFunction:
		names, prologue := l.bind([]*syntax.Variable{s.Var})
		if prologue == nil {
			return []ast.Stmt{declare(names[0], l.function(s.Func))}
		}
		return []ast.Stmt{declare(names[0], cell(&ast.NilExpr{})), assign(l.variable(s, s.Var), l.function(s.Func))}
	case *syntax.Assign:
		return []ast.Stmt{l.assignment(s)}
	case *syntax.CallStmt:
		return []ast.Stmt{run(l.call(s.Call))}
	case *syntax.Do:
		return []ast.Stmt{do(l.block(s.Body)...)}
	case *syntax.If:
		l.branch(s)
		return []ast.Stmt{&ast.IfStmt{Condition: l.value(s.Cond), Then: l.block(s.Then), Else: l.block(s.Else)}}
	case *syntax.Return:
		results := l.values(s.Values)
		if l.frame.deferred > 0 {
			results = []ast.Expr{spread(l.closing(s, 0, results...))}
		}
		return []ast.Stmt{&ast.ReturnStmt{Exprs: results}}
	case *syntax.Break:
		return l.leave(s, l.frame.loop, &ast.BreakStmt{})
	case *syntax.Goto:
		return l.leave(s, l.frame.labels[s.Target], &ast.GotoStmt{Label: labelName(s.Target)})
	case *syntax.Label:
		return []ast.Stmt{&ast.LabelStmt{Name: labelName(s)}, l.jumpTarget()}
	}
	defer func(locals int) { l.frame.locals = locals }(l.frame.locals)
	return []ast.Stmt{l.loop(s)}
}

func labelName(label *syntax.Label) string { return strconv.Itoa(label.At.Start) }

// jumpTarget returns a statement that does nothing, for a backward jump to land on. gopher-lua
// miscompiles a backward jump that lands on another jump.
func (l *lowerer) jumpTarget() ast.Stmt { return do(declare(l.fresh())) }

// leave returns the statements for a break or goto out of blocks. gopher-lua forgets to close some
// upvalues at such a jump, but closes all of them at a goto within one block. So a goto to the
// very next statement comes first.
func (l *lowerer) leave(node syntax.Node, depth int, jump ast.Stmt) []ast.Stmt {
	l.branch(node)
	lowered := l.closeTo(node, depth)
	if l.frame.hasUpvalues {
		here := l.fresh()
		lowered = append(lowered, &ast.GotoStmt{Label: here}, &ast.LabelStmt{Name: here})
	}
	return append(lowered, jump)
}

func (l *lowerer) local(s *syntax.Local) []ast.Stmt {
	for i, value := range s.Values[:min(len(s.Values), len(s.Vars))] {
		l.nameResult(&syntax.Name{Name: s.Vars[i].Name}, value)
	}
	values := l.values(s.Values)
	names, prologue := l.bind(s.Vars)
	lowered := append([]ast.Stmt{&ast.LocalAssignStmt{Names: names, Exprs: values}}, prologue...)
	if i := slices.IndexFunc(s.Vars, isClosing); i >= 0 {
		l.frame.deferred++
		lowered = append(lowered, run(l.callHelper(s, l.helpers.Defer, ident(names[i]), &ast.StringExpr{Value: s.Vars[i].Name})))
	}
	return lowered
}

func (l *lowerer) assignment(s *syntax.Assign) ast.Stmt {
	for i, value := range s.Values[:min(len(s.Values), len(s.Targets))] {
		l.nameResult(s.Targets[i], value)
	}
	if len(s.Targets) == 1 && len(s.Values) == 1 {
		return l.target(s.Targets[0], func(e ast.Expr) ast.Expr { return e })(l.value(s.Values[0]))
	}
	// All expressions are evaluated first, and then the values are stored from right to left.
	var body []ast.Stmt
	hold := func(e ast.Expr) ast.Expr {
		if _, constant := e.(ast.ConstExpr); constant {
			return e
		}
		name := l.fresh()
		body = append(body, declare(name, e))
		return ident(name)
	}
	var names []string
	var stores []ast.Stmt
	for _, target := range s.Targets {
		name := l.fresh()
		names, stores = append(names, name), append(stores, l.target(target, hold)(ident(name)))
	}
	slices.Reverse(stores)
	body = append(body, &ast.LocalAssignStmt{Names: names, Exprs: l.values(s.Values)})
	return do(append(body, stores...)...)
}

// target returns a function that builds the statement which stores a value in the assignment
// target e. The target's object and key go through hold, which may save them in temporaries.
func (l *lowerer) target(e syntax.Expr, hold func(ast.Expr) ast.Expr) func(value ast.Expr) ast.Stmt {
	var object, key ast.Expr
	switch e := e.(type) {
	case *syntax.Index:
		object, key = hold(l.value(e.Object)), hold(l.value(e.Key))
	case *syntax.Name:
		switch {
		case e.Var != nil && !InCell(e.Var):
			return func(value ast.Expr) ast.Stmt { return l.setRegister(NameOf(e.Var), value) }
		case e.Var != nil, e.Name == EnvName:
			return func(value ast.Expr) ast.Stmt { return assign(l.name(e), value) }
		}
		key = l.constant(lua.LString(e.Name))
		if object = l.environment(e); object == nil {
			return func(value ast.Expr) ast.Stmt { return run(l.callHelper(e, l.helpers.StoreGlobal, key, value)) }
		}
		object = hold(object)
	}
	// A store under a constant key can use gopher-lua's own instruction. Such keys are few, so it
	// does not matter that deleted ones are never freed. The exception is an object that is itself
	// a constant, which gopher-lua cannot compile.
	_, constantKey := key.(ast.ConstExpr)
	_, constantObject := object.(ast.ConstExpr)
	return func(value ast.Expr) ast.Stmt {
		if constantKey && !constantObject {
			return assign(l.index(e, object, key), value)
		}
		return run(l.callHelper(e, l.helpers.Store, object, key, value))
	}
}
