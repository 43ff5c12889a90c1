package vm

import (
	"maps"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/resolve"
	"gtr/dsl/syntax"
)

// A Scope runs the REPL's entries as if they were parts of one file: each sees the top-level
// locals of those before it. Every such local is kept in a cell, so that all entries share it.
type Scope struct {
	vm     *VM
	locals map[string]savedLocal
}

type savedLocal struct {
	cell   *cell
	attrib syntax.Attrib
}

// NewScope returns a scope that has no locals yet.
func (v *VM) NewScope() *Scope { return &Scope{vm: v, locals: map[string]savedLocal{}} }

// saveLocal is the name of a hidden variable that holds Scope.save. No script can spell it.
const saveLocal = "(keep)"

// Load parses an entry with syntax.ParseEntry, and compiles it.
func (s *Scope) Load(file *diag.File) (*lua.LFunction, error) {
	entry, err := syntax.ParseEntry(file)
	if err != nil {
		return nil, err
	}
	// The entry is wrapped in a function that declares the earlier locals, so that it captures
	// them as upvalues. Those are then pointed at the saved cells. Only the locals that the entry
	// mentions are declared, since a function can have just 200.
	earlier := s.namedIn(entry)
	whole := syntax.StmtAt(entry.ExprAt)
	outer := &syntax.Function{ExprAt: entry.ExprAt, IsVararg: true, Body: []syntax.Stmt{
		&syntax.Local{StmtAt: whole, Vars: append([]*syntax.Variable{{Name: saveLocal}}, earlier...), Values: []syntax.Expr{&syntax.Vararg{ExprAt: entry.ExprAt}}},
		&syntax.Return{StmtAt: whole, Values: []syntax.Expr{entry}},
	}}
	declared := insertSaveCalls(entry)
	if err := resolve.Chunk(outer); err != nil {
		return nil, err
	}
	for _, variable := range slices.Concat(earlier, declared) {
		variable.Reassigned = true
	}
	proto, err := s.vm.compileChunk(outer)
	if err != nil {
		return nil, err
	}
	results, err := s.vm.Call(&newClosure(proto, []*cell{s.vm.newEnv()}).function, s.vm.L.NewFunction(s.save))
	if err != nil {
		return nil, err
	}
	function := closureOf(results[0].(*lua.LFunction))
	for i, variable := range function.proto.upvalues {
		if slices.Contains(earlier, variable) {
			function.cells[i] = s.locals[variable.Name].cell
		}
	}
	return &function.function, nil
}

func (s *Scope) namedIn(entry *syntax.Function) (variables []*syntax.Variable) {
	seen := map[string]bool{}
	syntax.Walk(entry, func(n syntax.Node) bool {
		if name, isName := n.(*syntax.Name); isName && !seen[name.Name] {
			if local, known := s.locals[name.Name]; known {
				seen[name.Name] = true
				variables = append(variables, &syntax.Variable{At: diag.Span{Start: -1}, Name: name.Name, Attrib: local.attrib})
			}
		}
		return true
	})
	return variables
}

// insertSaveCalls adds a call of saveLocal after each top-level declaration, and returns the
// declared variables. The call's argument is a closure that captures the new variable, which is
// how Go gets hold of its cell.
func insertSaveCalls(entry *syntax.Function) (declared []*syntax.Variable) {
	var body []syntax.Stmt
	for _, statement := range entry.Body {
		body = append(body, statement)
		variables := declaredBy(statement)
		for _, variable := range variables {
			expr, stmt := syntax.ExprAt{At: variable.At}, syntax.StmtAt{At: variable.At}
			use := &syntax.Return{StmtAt: stmt, Values: []syntax.Expr{&syntax.Name{ExprAt: expr, Name: variable.Name}}}
			body = append(body, &syntax.CallStmt{StmtAt: stmt, Call: &syntax.Call{
				ExprAt: expr, Func: &syntax.Name{ExprAt: expr, Name: saveLocal},
				Args: []syntax.Expr{&syntax.Function{ExprAt: expr, Body: []syntax.Stmt{use}}},
			}})
		}
		declared = append(declared, variables...)
	}
	entry.Body = body
	return declared
}

// save remembers the cell of the variable that its argument, a closure, has captured.
func (s *Scope) save(L *lua.LState) int {
	c := closureOf(CheckFunction(L, 1))
	variable := c.proto.upvalues[0]
	s.locals[variable.Name] = savedLocal{c.cells[0], variable.Attrib}
	return 0
}

// SearchFirst makes require look in a folder before the others. It leaves package.path alone if
// the script has changed it.
func (s *Scope) SearchFirst(folder string) {
	v := s.vm
	untouched := v.modules.table.RawGetString("path") == lua.LString(v.defaultPath())
	if v.options.SearchPath = slices.Insert(v.options.SearchPath, 0, folder); untouched {
		v.modules.table.RawSetString("path", lua.LString(v.defaultPath()))
	}
}

// Names lists the locals, and the globals that are not nil.
func (s *Scope) Names() []string { return slices.AppendSeq(s.vm.GlobalNames(), maps.Keys(s.locals)) }

// Value returns the value of the local with a name, or else of the global.
func (s *Scope) Value(name string) lua.LValue {
	if local, known := s.locals[name]; known {
		return local.cell.value.box()
	}
	return s.vm.Global(name)
}

// Snapshot returns a function that restores the locals, the globals and the set of loaded modules to
// what they are now. It does not restore the contents of tables.
func (s *Scope) Snapshot() (undo func()) {
	locals, values := maps.Clone(s.locals), map[*cell]register{}
	for _, local := range locals {
		values[local.cell] = local.cell.value
	}
	undoGlobals, undoModules := snapshotTable(s.vm.L.G.Global), snapshotTable(s.vm.modules.loaded)
	return func() {
		s.locals = locals
		for cell, value := range values {
			cell.value = value
		}
		undoGlobals()
		undoModules()
	}
}

func snapshotTable(table *lua.LTable) (undo func()) {
	before := maps.Collect(Each(table))
	return func() {
		for key := range maps.Collect(Each(table)) {
			if before[key] == nil {
				RawSet(table, key, lua.LNil)
			}
		}
		for key, value := range before {
			RawSet(table, key, value)
		}
	}
}
