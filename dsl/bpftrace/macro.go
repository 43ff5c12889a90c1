package bpftrace

import (
	"slices"
	"strings"

	"gtr/dsl/bpftrace/ast"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// An expansion is one use of a macro.
type expansion struct {
	macro *ast.Macro
	call  *ast.Call
	// caller is the scope in which the arguments are evaluated, each time that the body names one.
	caller *scope
	maps   map[string]*mapInfo
	depth  int
}

func sign(param string) byte { return choose(param[0] == '$' || param[0] == '@', param[0], 0) }

func (t *translator) declareMacro(m *ast.Macro) {
	for _, other := range t.macros[m.Name] {
		if slices.EqualFunc(m.Params, other.Params, func(a, b string) bool { return sign(a) == sign(b) }) {
			fail(m.At, "the macro %s is defined twice", m.Name)
		}
	}
	t.macros[m.Name] = append(t.macros[m.Name], m)
}

// argument returns what a name stands for, if it is a parameter of the macro in whose scope it is.
func (s *scope) argument(name string) (ast.Node, bool) {
	if s.expansion != nil {
		if i := slices.Index(s.expansion.macro.Params, name); i >= 0 {
			return s.expansion.call.Args[i], true
		}
	}
	return nil, false
}

// unalias follows a macro's parameter to the argument, and returns that with its scope.
func (t *translator) unalias(node ast.Node) (ast.Node, *scope) {
	in := t.scope
	for {
		name, isCall := node.(*ast.Call)
		if !isCall || !name.Bare {
			return node, in
		}
		arg, isParam := in.argument(name.Name)
		if !isParam {
			return node, in
		}
		node, in = arg, in.expansion.caller
	}
}

func (t *translator) within(s *scope, walk func()) {
	outer := t.scope
	t.scope = s
	walk()
	t.scope = outer
}

// macroFor returns the macro that a call is of, or nil. Of several with one name, it is the one that
// takes the most arguments as variables and maps.
func (t *translator) macroFor(c *ast.Call) (best *ast.Macro) {
	most := -1
	for _, m := range t.macros[c.Name] {
		if exact, fits := t.fit(m, c); fits && exact > most {
			best, most = m, exact
		}
	}
	if all := t.macros[c.Name]; best == nil && all != nil && !t.builtins.has(c.Name) {
		panic(diag.Errorf(c.At, "the arguments do not fit the macro").WithHint("it is " + c.Name + "(" + strings.Join(all[0].Params, ", ") + ")"))
	}
	return best
}

func (t *translator) fit(m *ast.Macro, c *ast.Call) (exact int, fits bool) {
	if len(m.Params) != len(c.Args) {
		return 0, false
	}
	for i, param := range m.Params {
		arg, _ := t.unalias(c.Args[i])
		_, isVariable := arg.(*ast.Variable)
		if sign(param) == '$' && !isVariable || sign(param) == '@' && t.wholeMap(c.Args[i]) == nil {
			return 0, false
		}
		exact += choose(sign(param) == 0, 0, 1)
	}
	return exact, true
}

// expand runs walk in the scope of a macro's body.
func (t *translator) expand(m *ast.Macro, c *ast.Call, walk func()) {
	e := &expansion{macro: m, call: c, caller: t.scope, maps: map[string]*mapInfo{}}
	for s := t.scope; s.expansion != nil; s = s.expansion.caller {
		if e.depth++; s.expansion.macro == m || e.depth == syntax.MaxNesting {
			refuse(c.At, "a macro that uses itself")
		}
	}
	body := &scope{instance: t.instanceOf(instance{node: c, within: t.scope.instance}), expansion: e}
	for i, param := range m.Params {
		switch arg, in := t.unalias(c.Args[i]); sign(param) {
		case '$':
			t.within(in, func() { body.add(param, t.variableNamed(arg.(*ast.Variable))) })
		case '@':
			e.maps[param] = t.wholeMap(c.Args[i])
		}
	}
	t.within(body, walk)
}

// withCalls adds the calls of the macros that an error is in.
func (s *scope) withCalls(problem *diag.Error) *diag.Error {
	for ; s != nil && s.expansion != nil; s = s.expansion.caller {
		problem = problem.WithNote(s.expansion.call.At, "in this use of the macro "+s.expansion.macro.Name)
	}
	return problem
}

// cConstant returns the value of a C macro or an enum's constant.
func (t *translator) cConstant(name *ast.Call) (v value, found bool) {
	if t.cMacros[name] == nil {
		if body, isMacro := t.machine.Macro(name.Name); isMacro && body != name.Name {
			file := diag.NewFile(name.At.File.Name, body)
			file.Origin = func(int) diag.Span { return name.At }
			node, err := ast.ParseExpression(file, t.builtins.has)
			check(name.At, err)
			t.cMacros[name] = node
		}
	}
	if node := t.cMacros[name]; node != nil {
		if v = t.expression(node); v.isLiteral {
			v = t.hoist(name.Name, v)
		}
		return v, true
	}
	n, found, err := t.machine.Enumerator(name.Name)
	if check(name.At, err); !found {
		return v, false
	}
	v = t.hoist(name.Name, prefix(&valueType{kind: integer, size: 8, enumerators: []string{name.Name}}, "%s", number(n).code))
	v.isNatural = n >= 0
	return v, true
}
