package bpftrace

import (
	"slices"

	"gtr/dsl/bpftrace/ast"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// A context says where in the program the walk is.
type context struct {
	out         *lines
	statementAt diag.Span
	variant     *variant
	scope       *scope
	// live has the names of the Lua locals that are in scope.
	live []string
	loop *loop
	// assigning is the slot that the current statement assigns to, or nil.
	assigning *slot
	// inExpression says that statements are part of an expression, so that no jump can leave them.
	inExpression bool
	// isDead says that a literal condition rules the code out.
	isDead bool
	depth  int
}

// An instance identifies a part of the program across rounds: a node within a probe's variant or a
// macro's expansion, or a variant of a point.
type instance struct {
	node   ast.Node
	point  *point
	within int
}

func (t *translator) instanceOf(i instance) int {
	if t.instances[i] == 0 {
		t.instances[i] = len(t.instances) + 1
	}
	return t.instances[i]
}

// A scope is a block. That of a macro's body has no parent.
type scope struct {
	parent    *scope
	variables map[string]*variable
	// ended has the variables of the blocks inside this one that are over.
	ended    []string
	instance int
	// expansion is nil outside macros.
	expansion *expansion
}

type variable struct {
	*slot
	lua string
}

func (s *scope) find(name string) *variable {
	for ; s != nil; s = s.parent {
		if v := s.variables[name]; v != nil {
			return v
		}
	}
	return nil
}

// inBlock runs write in a new scope.
func (t *translator) inBlock(write func()) {
	outer, live := t.scope, len(t.live)
	t.scope = &scope{parent: outer, instance: outer.instance, expansion: outer.expansion}
	write()
	for name := range t.scope.variables {
		outer.ended = append(outer.ended, name)
	}
	outer.ended = append(outer.ended, t.scope.ended...)
	t.scope, t.live = outer, t.live[:live]
}

// local returns a new name for a local. It hides no other, since a macro's arguments are evaluated inside its body.
func (t *translator) local(wanted string) string {
	if len(t.live) == syntax.MaxLocals {
		fail(t.statementAt, "more than %d variables are in scope here", syntax.MaxLocals)
	}
	name := t.freeName(wanted, func(name string) bool { return slices.Contains(t.live, name) })
	t.live, t.localNames[name] = append(slices.Clip(t.live), name), true
	return name
}

// newVariable returns the variable that a node declares. It is not in scope yet.
func (t *translator) newVariable(node ast.Node, name string) *variable {
	key := instance{node: node, within: t.scope.instance}
	if t.variables[key] == nil {
		t.variables[key] = &slot{}
	}
	return &variable{t.variables[key], t.local(name[1:])}
}

func (s *scope) add(name string, v *variable) {
	if s.variables == nil {
		s.variables = map[string]*variable{}
	}
	s.variables[name] = v
}

func (t *translator) variableNamed(node *ast.Variable) *variable {
	v := t.scope.find(node.Name)
	if v == nil {
		t.widenScope(node)
		fail(node.At, "%s has no value here", node.Name)
	}
	return v
}

// widenScope is for a variable that is used after the block that assigned to it, as older releases of bpftrace allow. From
// the next round on, its probe declares it at the start.
func (t *translator) widenScope(node *ast.Variable) {
	declared := t.probeWide[t.scope.instance]
	if t.scope.expansion != nil || slices.ContainsFunc(declared, func(l *ast.Let) bool { return l.Name == node.Name }) {
		return
	}
	for s := t.scope; s != nil; s = s.parent {
		if slices.Contains(s.ended, node.Name) {
			declaration := &ast.Let{Name: node.Name}
			declaration.At = node.At
			t.probeWide[t.scope.instance], t.changed = append(declared, declaration), true
			return
		}
	}
}

// read returns a variable's value. One that points to a struct is typed, so that its fields read as they do in C.
func (t *translator) read(v *variable) value {
	read := prefix(v.get(), "%s", v.lua)
	read.isTyped = t.keepsTyped(read.valueType)
	return read
}

func (t *translator) keepsTyped(typ *valueType) bool {
	return typ.kind == pointer && typ.element.kind == cStruct && t.cName(typ.element) != ""
}

// nest counts a level of the walk, which macros can make deeper than the parser has seen.
func (t *translator) nest(at diag.Span) {
	const maxDepth = syntax.MaxChain + 10*syntax.MaxNesting
	if t.step(at); t.depth == maxDepth {
		panic(fatal{diag.Errorf(at, "the expression is nested too deeply, with its macros written out")})
	}
	t.depth++
}
