package lower

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"gtr/dsl/syntax"
)

// maxNestedCalls is the longest chain of operators, as in a + b + c, that becomes nested calls.
// Each nested call holds a register, so a longer chain uses Helpers.Fold.
const maxNestedCalls = 8

// values lowers a list whose last expression gives all its values.
func (l *lowerer) values(list []syntax.Expr) []ast.Expr {
	lowered := make([]ast.Expr, len(list))
	for i, e := range list {
		l.noteValues(e.Span(), i+1)
		lowered[i] = l.value(e)
	}
	if last := len(list) - 1; last >= 0 && isMultiple(list[last]) {
		switch e := lowered[last].(type) {
		case *ast.FuncCallExpr:
			e.AdjustRet = false
		case *ast.Comma3Expr:
			e.AdjustRet = false
		}
	}
	return lowered
}

func isMultiple(e syntax.Expr) bool {
	switch e.(type) {
	case *syntax.Call, *syntax.Vararg:
		return true
	}
	return false
}

// literal returns the value of an expression that is nil, a boolean, a string, or a numeral with
// or without a minus sign. For any other it returns Go's nil.
func (l *lowerer) literal(e syntax.Expr) lua.LValue {
	switch e := e.(type) {
	case *syntax.Nil:
		return lua.LNil
	case *syntax.Bool:
		return lua.LBool(e.Value)
	case *syntax.String:
		return lua.LString(e.Value)
	case *syntax.Int:
		return l.helpers.Int(e.Value)
	case *syntax.Float:
		return l.helpers.Float(e.Value)
	case *syntax.Unary:
		if n, ok := e.Operand.(*syntax.Int); ok && e.Op == syntax.Neg {
			return l.helpers.Int(-n.Value)
		}
		if f, ok := e.Operand.(*syntax.Float); ok && e.Op == syntax.Neg {
			return l.helpers.Float(-f.Value)
		}
	}
	return nil
}

// value lowers an expression to exactly one value.
func (l *lowerer) value(e syntax.Expr) ast.Expr {
	switch e := e.(type) {
	case *syntax.Nil:
		return &ast.NilExpr{}
	case *syntax.Bool:
		if e.Value {
			return &ast.TrueExpr{}
		}
		return &ast.FalseExpr{}
	case *syntax.Vararg:
		return &ast.Comma3Expr{AdjustRet: true}
	case *syntax.Paren:
		return l.value(e.Inner)
	case *syntax.Name:
		return l.name(e)
	case *syntax.Index:
		return l.index(e, l.value(e.Object), l.value(e.Key))
	case *syntax.Call:
		return l.call(e)
	case *syntax.Function:
		return l.function(e)
	case *syntax.Table:
		return l.table(e)
	case *syntax.Binary:
		return l.binary(e)
	case *syntax.Unary:
		if e.Op == syntax.Not {
			return not(l.value(e.Operand))
		}
		if l.literal(e) == nil {
			return l.callHelper(e, l.helpers.Operators[e.Op], l.value(e.Operand))
		}
	}
	return l.constant(l.literal(e))
}

func (l *lowerer) index(node syntax.Node, object, key ast.Expr) ast.Expr {
	e := &ast.AttrGetExpr{Object: object, Key: key}
	e.SetLine(l.site(node))
	return e
}

func (l *lowerer) inCell(node syntax.Node, name string) ast.Expr {
	return l.index(node, ident(name), l.constant(lua.LNumber(1)))
}

func (l *lowerer) variable(node syntax.Node, v *syntax.Variable) ast.Expr {
	if InCell(v) {
		return l.inCell(node, NameOf(v))
	}
	return ident(NameOf(v))
}

// environment returns an expression for the table that holds a global. It returns nil if that is
// simply the function's own environment.
func (l *lowerer) environment(e *syntax.Name) ast.Expr {
	switch {
	case e.Env != nil:
		return l.variable(e, e.Env)
	case l.hasEnv:
		return l.inCell(e, EnvName)
	}
	return nil
}

func (l *lowerer) name(e *syntax.Name) ast.Expr {
	if e.Var != nil {
		return l.variable(e, e.Var)
	}
	if e.Name == EnvName {
		return l.inCell(e, EnvName)
	}
	if env := l.environment(e); env != nil {
		return l.index(e, env, l.constant(lua.LString(e.Name)))
	}
	if name := lua.LString(e.Name); !l.fitsPrototype(name) {
		return l.index(e, l.callHelper(e, l.helpers.Env), l.pool.indirect(name))
	}
	global := ident(e.Name)
	global.SetLine(l.site(e))
	return global
}

func (l *lowerer) call(e *syntax.Call) *ast.FuncCallExpr {
	if name, ok := e.Func.(*syntax.Name); ok && name.Name == "try" && e.Method == nil && len(e.Args) == 1 {
		return l.try(e)
	}
	call := l.callAt(e, l.value(e.Func), l.values(e.Args)...)
	if e.Method != nil {
		l.countMethod(e.Method)
		call.Func, call.Receiver, call.Method = nil, call.Func, e.Method.Value
	}
	return call
}

// try wraps the argument of try() in a thunk, so that vm.CallProbe can catch its faults. What the
// thunk captures needs no cell, since it only reads those registers, and is never called after try
// returns.
func (l *lowerer) try(e *syntax.Call) *ast.FuncCallExpr {
	def := l.frame.def
	l.countFunction(e)
	l.frame.hasUpvalues = true
	thunk := &ast.FunctionExpr{
		ParList: &ast.ParList{HasVargs: def.IsVararg},
		Stmts:   []ast.Stmt{&ast.ReturnStmt{Exprs: l.values(e.Args)}},
	}
	thunk.SetLine(l.site(def))
	args := []ast.Expr{l.value(e.Func), thunk}
	if def.IsVararg {
		args = append(args, &ast.Comma3Expr{})
	}
	return l.callHelper(e, l.helpers.Try, args...)
}

func (l *lowerer) binary(e *syntax.Binary) ast.Expr {
	switch e.Op {
	case syntax.And, syntax.Or:
		l.branch(e)
		return &ast.LogicalOpExpr{Operator: e.Op.String(), Lhs: l.value(e.Left), Rhs: l.value(e.Right)}
	case syntax.Eq, syntax.Ne:
		return l.equality(e)
	case syntax.Concat:
		var operands []ast.Expr
		for _, operand := range ConcatOperands(e) {
			operands = append(operands, l.value(operand))
		}
		return l.callHelper(e, l.helpers.Operators[e.Op], operands...)
	}
	chain := []*syntax.Binary{e}
	for {
		left, ok := chain[len(chain)-1].Left.(*syntax.Binary)
		if !ok || left.Op < syntax.BitOr || left.Op == syntax.Concat {
			break
		}
		chain = append(chain, left)
	}
	slices.Reverse(chain)
	result := l.value(chain[0].Left)
	if len(chain) <= maxNestedCalls {
		for _, link := range chain {
			result = l.callHelper(link, l.helpers.Operators[link.Op], result, l.value(link.Right))
		}
		return result
	}
	result = l.callHelper(e, l.helpers.Fold, result)
	for _, link := range chain {
		result = l.callAt(link, result, l.constant(l.helpers.Operators[link.Op]), l.value(link.Right))
	}
	return l.callAt(e, result)
}

// ConcatOperands returns the operands of a .. b .. c, which are joined in one step.
func ConcatOperands(e *syntax.Binary) []syntax.Expr {
	if right, ok := e.Right.(*syntax.Binary); ok && right.Op == syntax.Concat {
		return slices.Insert(ConcatOperands(right), 0, e.Left)
	}
	return []syntax.Expr{e.Left, e.Right}
}

// equality uses gopher-lua's own instruction only if an operand is a literal. Any other comparison
// might call __eq, for which Lua 5.1 has different rules.
func (l *lowerer) equality(e *syntax.Binary) ast.Expr {
	left, right := l.value(e.Left), l.value(e.Right)
	if l.literal(e.Left) != nil || l.literal(e.Right) != nil {
		l.branch(e)
		return &ast.RelationalOpExpr{Operator: e.Op.String(), Lhs: left, Rhs: right}
	}
	equal := l.callHelper(e, l.helpers.Operators[syntax.Eq], left, right)
	if e.Op == syntax.Ne {
		return not(equal)
	}
	return equal
}
