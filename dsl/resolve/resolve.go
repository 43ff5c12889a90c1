// Package resolve binds each name in a syntax tree to its variable and each goto to its label, and
// finds the variables and globals that each function captures. It walks the tree once, writes its
// results into the nodes, and reports the errors that Lua finds at this stage. It imports syntax
// and diag.
package resolve

import (
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// Chunk resolves a parsed file. It fills in the fields of the tree whose comments say that this
// package sets them. Its error is a *diag.Error.
func Chunk(chunk *syntax.Function) error {
	r := &resolver{visible: map[string][]*syntax.Variable{}}
	r.function(chunk)
	if r.err != nil {
		return r.err
	}
	return nil
}

// File parses and resolves a file.
func File(file *diag.File) (*syntax.Function, error) {
	chunk, err := syntax.Parse(file)
	if err != nil {
		return nil, err
	}
	return chunk, Chunk(chunk)
}

type resolver struct {
	visible map[string][]*syntax.Variable // by name, innermost last
	frame   *frame
	err     *diag.Error // the first
}

// A frame is the state of one function being resolved.
type frame struct {
	outer    *frame
	def      *syntax.Function
	locals   []*syntax.Variable // in scope
	blocks   []*block
	loops    int
	captures map[*syntax.Variable]bool
	globals  map[string]bool
}

func (r *resolver) fail(err *diag.Error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *resolver) function(def *syntax.Function) {
	def.Captures, def.Globals = nil, nil
	r.frame = &frame{outer: r.frame, def: def, captures: map[*syntax.Variable]bool{}, globals: map[string]bool{}}
	r.block(def.Params, def.Body, nil)
	r.frame = r.frame.outer
}

func (r *resolver) declare(vars ...*syntax.Variable) {
	for _, v := range vars {
		v.Owner = r.frame.def
		r.visible[v.Name] = append(r.visible[v.Name], v)
		r.frame.locals = append(r.frame.locals, v)
		if len(r.frame.locals) > syntax.MaxLocals {
			r.fail(syntax.TooManyLocals(v, r.frame.def.At))
		}
	}
}

// block resolves body with vars in scope. until is a repeat loop's condition,
// which sees the body's locals.
func (r *resolver) block(vars []*syntax.Variable, body []syntax.Stmt, until syntax.Expr) {
	f := r.frame
	outerLocals := len(f.locals)
	r.declare(vars...)
	b := r.openBlock(body, until != nil)
	for b.current = range body {
		r.statement(body[b.current])
	}
	r.expressions(until)
	f.blocks = f.blocks[:len(f.blocks)-1]
	for _, v := range f.locals[outerLocals:] {
		r.visible[v.Name] = r.visible[v.Name][:len(r.visible[v.Name])-1]
	}
	f.locals = f.locals[:outerLocals]
}

func (r *resolver) loop(vars []*syntax.Variable, body []syntax.Stmt, until syntax.Expr) {
	r.frame.loops++
	r.block(vars, body, until)
	r.frame.loops--
}

func (r *resolver) statement(s syntax.Stmt) {
	switch s := s.(type) {
	case *syntax.Local:
		r.expressions(s.Values...)
		r.declare(s.Vars...)
		r.checkOneClose(s.Vars)
		for i := range min(len(s.Vars), len(s.Values)) {
			s.Vars[i].Initial = s.Values[i]
		}
	case *syntax.LocalFunction:
		r.declare(s.Var)
		r.function(s.Func)
	case *syntax.Assign:
		r.expressions(s.Targets...)
		r.expressions(s.Values...)
		for _, target := range s.Targets {
			r.assigned(target)
		}
	case *syntax.CallStmt:
		r.expressions(s.Call)
	case *syntax.Do:
		r.block(nil, s.Body, nil)
	case *syntax.While:
		r.expressions(s.Cond)
		r.loop(nil, s.Body, nil)
	case *syntax.Repeat:
		r.loop(nil, s.Body, s.Cond)
	case *syntax.If:
		r.expressions(s.Cond)
		r.block(nil, s.Then, nil)
		r.block(nil, s.Else, nil)
	case *syntax.NumericFor:
		r.expressions(s.Start, s.Limit, s.Step)
		r.loop([]*syntax.Variable{s.Var}, s.Body, nil)
	case *syntax.GenericFor:
		r.expressions(s.Values...)
		r.loop(s.Vars, s.Body, nil)
	case *syntax.Return:
		r.expressions(s.Values...)
	case *syntax.Break:
		if r.frame.loops == 0 {
			r.fail(diag.Errorf(s.At, "break outside a loop").WithHint("leave a function with 'return'"))
		}
	case *syntax.Goto:
		r.bindGoto(s)
	}
}

func (r *resolver) checkOneClose(vars []*syntax.Variable) {
	seen := false
	for _, v := range vars {
		if v.Attrib == syntax.Close {
			if seen {
				r.fail(diag.Errorf(v.At, "multiple to-be-closed variables in local list").
					WithHint("give each its own 'local'"))
			}
			seen = true
		}
	}
}

func (r *resolver) assigned(target syntax.Expr) {
	name, ok := target.(*syntax.Name)
	if !ok || name.Var == nil {
		return
	}
	name.Var.Reassigned = true
	if name.Var.Attrib != syntax.Plain {
		r.fail(diag.Errorf(name.At, "attempt to assign to const variable '%s'", name.Name).
			WithNote(name.Var.At, "declared here").
			WithHint("a <const> or <close> variable keeps its first value"))
	}
}

func (r *resolver) expressions(list ...syntax.Expr) {
	for _, e := range list {
		syntax.Walk(e, r.visit)
	}
}

func (r *resolver) visit(n syntax.Node) bool {
	switch n := n.(type) {
	case *syntax.Function:
		r.function(n)
		return false
	case *syntax.Vararg:
		if !r.frame.def.IsVararg {
			r.fail(diag.Errorf(n.At, "cannot use '...' outside a vararg function").
				WithHint("end this function's parameters with ..., or keep an outer function's in a table: local rest = {...}"))
		}
	case *syntax.Name:
		r.bindName(n)
	}
	return true
}

func (r *resolver) bindName(n *syntax.Name) {
	if n.Var = r.use(n.Name); n.Var != nil {
		return
	}
	if n.Env = r.use("_ENV"); n.Env != nil {
		return
	}
	for f := r.frame; f != nil && !f.globals[n.Name]; f = f.outer {
		f.globals[n.Name] = true
		f.def.Globals = append(f.def.Globals, n.Name)
	}
}

// use returns the local of that name, or nil, and records its capture.
func (r *resolver) use(name string) *syntax.Variable {
	candidates := r.visible[name]
	if len(candidates) == 0 {
		return nil
	}
	v := candidates[len(candidates)-1]
	for f := r.frame; f.def != v.Owner && !f.captures[v]; f = f.outer {
		v.Captured = true
		f.captures[v] = true
		f.def.Captures = append(f.def.Captures, v)
	}
	return v
}
