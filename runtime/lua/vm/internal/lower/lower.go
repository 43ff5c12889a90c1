// Package lower turns a resolved Lua 5.4 syntax tree into gopher-lua's function prototypes. It
// builds a tree of gopher-lua's own kind, and has gopher-lua compile that.
//
// gopher-lua is Lua 5.1 with float64 numbers, and its compiler gets some constructs wrong, so the
// emitted tree uses only a small part of that language:
//
//   - Operators, table constructors, loop steps and stores under a computed key become calls of Go
//     functions, the Helpers.
//   - A local that is both captured and reassigned lives in a cell, which is a table with one item.
//     So an upvalue never changes, and it does no harm if gopher-lua closes one too early.
//   - Every variable gets a unique name, and is assigned only from a temporary.
//   - A number in the emitted tree is an index into a pool of Go values. After compiling, each
//     index is replaced by its value. This is how helpers and 64-bit integers become constants.
//   - A line number in the emitted tree is an index into a list of source nodes, so that an error
//     can point at the exact expression.
//
// The package imports only gopher-lua and the packages under dsl.
package lower

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"gtr/dsl/syntax"
)

// SourceName is the file name of every prototype. It appears in gopher-lua's own error messages.
const SourceName = "\x00lowered"

// EnvName is the upvalue that holds the environment's cell, in a chunk that mentions _ENV.
const EnvName = "_ENV"

// Helpers are the Go functions that lowered code calls.
type Helpers struct {
	// Int and Float make the values of numerals.
	Int   func(int64) lua.LValue
	Float func(float64) lua.LValue

	// Operators has a function for each operator, which takes its operands. Concat takes two or
	// more. And, Or, Not and Ne need no function.
	Operators map[syntax.Op]*lua.LFunction

	Store       *lua.LFunction // (object, key, value)
	StoreGlobal *lua.LFunction // (name, value)
	Env         *lua.LFunction // () gives the calling function's environment
	Table       *lua.LFunction // (*Shape, values...) gives a new table
	Fill        *lua.LFunction // (table, *Shape, values...) gives the table
	// Fold(value) gives a function f. f(helper, args...) replaces value by
	// helper(value, args...) and gives f again; f() gives value.
	Fold      *lua.LFunction
	Limit     *lua.LFunction // (limit) gives it as a float
	Range     *lua.LFunction // (start, limit, step) gives a range
	RangeNext *lua.LFunction // (range) gives its next number, or nil
	Iterate   *lua.LFunction // (f, state, control, closing) marks closing to be closed, and gives the others
	Defer     *lua.LFunction // (value, name) marks value to be closed
	Close     *lua.LFunction // (n, values...) closes the last n marked values, and gives values
	Try       *lua.LFunction // (try, thunk, ...) stands for try(thunk(...))
}

// A Chunk maps the line numbers in a lowered file back to its source.
type Chunk struct {
	Def   *syntax.Function
	sites []Site
}

// A Site is the source of an instruction.
type Site struct {
	Node syntax.Node
	// Variable is the name that a call's result is assigned to, if any.
	Variable string
}

// Site returns the source that a prototype's line stands for.
func (c *Chunk) Site(line int) Site { return c.sites[line] }

// A Function is the source of a prototype.
type Function struct {
	Hidden
	Chunk *Chunk
	Def   *syntax.Function
}

// FunctionOf returns the source of a prototype that Compile made.
func FunctionOf(proto *lua.FunctionProto) *Function {
	return proto.Constants[len(proto.Constants)-1].(*Function)
}

// Embedding Hidden makes a Go type a lua.LValue, for values that scripts never see, such as a
// prototype's constants.
type Hidden struct{}

func (Hidden) String() string       { return "hidden" }
func (Hidden) Type() lua.LValueType { return lua.LTUserData }

// InCell reports whether a variable's register holds a cell and not the value.
func InCell(v *syntax.Variable) bool { return v.Captured && v.Reassigned }

// NameOf returns the name that a variable has in prototypes.
func NameOf(v *syntax.Variable) string { return v.Name + "@" + strconv.Itoa(v.At.Start) }

type lowerer struct {
	helpers   *Helpers
	chunk     *Chunk
	pool      pool
	variables map[*syntax.Call]string
	branches  map[*syntax.Function]int
	names     int // how many temporaries and labels have been named
	functions int
	peaks     map[syntax.Node]peak // by function
	limitErr  error                // for the first limit that was exceeded
	hasEnv    bool                 // globals are fields of the variable EnvName
	frame     *frame
}

// A frame is the state of one function being lowered.
type frame struct {
	def         *syntax.Function
	hasUpvalues bool                  // a closure may already have captured one of its registers
	deferred    int                   // how many to-be-closed values are in scope
	loop        int                   // deferred at the top of the innermost loop's body
	labels      map[*syntax.Label]int // deferred at each label
	constants   map[lua.LValue]bool
	methods     map[string]bool
	locals      int // how many are in scope
}

func newFrame(def *syntax.Function) *frame {
	return &frame{def: def, labels: map[*syntax.Label]int{}, constants: map[lua.LValue]bool{}, methods: map[string]bool{}}
}

// Compile lowers a resolved file. Its error is a *diag.Error.
func Compile(def *syntax.Function, helpers *Helpers) (*lua.FunctionProto, error) {
	l := &lowerer{
		helpers:   helpers,
		chunk:     &Chunk{Def: def, sites: []Site{{Node: def}}},
		pool:      pool{indexes: map[lua.LValue]int{}, rows: &lua.LTable{Metatable: lua.LNil}},
		frame:     newFrame(def),
		variables: map[*syntax.Call]string{},
		peaks:     map[syntax.Node]peak{},
		branches:  map[*syntax.Function]int{},
		hasEnv:    slices.Contains(def.Globals, EnvName),
	}
	var body []ast.Stmt
	if l.hasEnv {
		body = append(body, declare(EnvName, cell(l.callHelper(def, helpers.Env))))
	}
	if body = append(body, l.function(def).Stmts...); l.limitErr != nil {
		return nil, l.limitErr
	}
	proto, err := lua.Compile(body, SourceName)
	if problem, ok := errors.AsType[*lua.CompileError](err); ok {
		return nil, l.tooManyValues(l.chunk.Site(problem.Line).Node)
	} else if err != nil {
		return nil, err
	}
	return proto, l.finish(proto)
}

// finish replaces the indexes among a prototype's constants by the pool's values, and appends the
// *Function that FunctionOf returns. It does the same for nested prototypes.
func (l *lowerer) finish(proto *lua.FunctionProto) error {
	def := l.chunk.Site(proto.LineDefined).Node.(*syntax.Function)
	if err := l.checkSize(def, proto); err != nil {
		return err
	}
	for i, constant := range proto.Constants {
		if index, ok := constant.(lua.LNumber); ok {
			proto.Constants[i] = l.pool.values[int(index)]
		}
	}
	proto.Constants = append(proto.Constants, &Function{Chunk: l.chunk, Def: def})
	// gopher-lua reserves 12 KB for each function. Copying the slices frees the unused part.
	proto.Code, proto.DbgSourcePositions = slices.Clone(proto.Code), slices.Clone(proto.DbgSourcePositions)
	// An instruction that cannot fail was given no line, but an interrupt may still stop at it.
	// Give it the line of the instruction before.
	line := proto.LineDefined
	for pc, own := range proto.DbgSourcePositions {
		line = cmp.Or(own, line)
		proto.DbgSourcePositions[pc] = line
	}
	for _, inner := range proto.FunctionPrototypes {
		if err := l.finish(inner); err != nil {
			return err
		}
	}
	return nil
}

// site returns a new line number that stands for a node.
func (l *lowerer) site(node syntax.Node) int {
	site := Site{Node: node}
	if call, ok := node.(*syntax.Call); ok {
		site.Variable = l.variables[call]
	}
	l.chunk.sites = append(l.chunk.sites, site)
	return len(l.chunk.sites) - 1
}

// callHelper returns a call of a helper, adjusted to one result. Its errors point at node.
func (l *lowerer) callHelper(node syntax.Node, helper *lua.LFunction, args ...ast.Expr) *ast.FuncCallExpr {
	return l.callAt(node, l.constant(helper), args...)
}

func (l *lowerer) callAt(node syntax.Node, function ast.Expr, args ...ast.Expr) *ast.FuncCallExpr {
	call := &ast.FuncCallExpr{Func: function, Args: args, AdjustRet: true}
	call.SetLine(l.site(node))
	return call
}

// fresh returns a name for a temporary or a label.
func (l *lowerer) fresh() string {
	l.names++
	return "@" + strconv.Itoa(l.names)
}

func (l *lowerer) function(def *syntax.Function) *ast.FunctionExpr {
	if def != l.chunk.Def {
		l.countFunction(def)
	}
	outer := l.frame
	l.frame = newFrame(def)
	names, prologue := l.bind(def.Params)
	lowered := &ast.FunctionExpr{
		ParList: &ast.ParList{HasVargs: def.IsVararg, Names: names},
		Stmts:   append(prologue, l.block(def.Body)...),
	}
	lowered.SetLine(l.site(def))
	l.frame = outer
	return lowered
}

// bind returns the names of new variables, and the statements that must follow their declaration.
func (l *lowerer) bind(vars []*syntax.Variable) (names []string, prologue []ast.Stmt) {
	for _, v := range vars {
		l.frame.locals++
		l.noteValues(v.At, 0)
		name := NameOf(v)
		names = append(names, name)
		l.frame.hasUpvalues = l.frame.hasUpvalues || v.Captured
		if InCell(v) {
			prologue = append(prologue, l.setRegister(name, cell(ident(name))))
		}
	}
	return names, prologue
}

// setRegister assigns to a local through a temporary. Otherwise gopher-lua would use the local
// itself as scratch space while it evaluates the value, which may still read the local.
func (l *lowerer) setRegister(name string, value ast.Expr) ast.Stmt {
	if _, plain := value.(*ast.IdentExpr); plain {
		return assign(ident(name), value)
	}
	temporary := l.fresh()
	return do(declare(temporary, value), assign(ident(name), ident(temporary)))
}

func ident(name string) ast.Expr { return &ast.IdentExpr{Value: name} }

func cell(value ast.Expr) ast.Expr { return &ast.TableExpr{Fields: []*ast.Field{{Value: value}}} }

func do(body ...ast.Stmt) ast.Stmt { return &ast.DoBlockStmt{Stmts: body} }

func declare(name string, values ...ast.Expr) ast.Stmt {
	return &ast.LocalAssignStmt{Names: []string{name}, Exprs: values}
}

func assign(target, value ast.Expr) ast.Stmt {
	return &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{value}}
}

func run(call *ast.FuncCallExpr) ast.Stmt { return &ast.FuncCallStmt{Expr: call} }

// spread makes a call give all its results.
func spread(call *ast.FuncCallExpr) *ast.FuncCallExpr {
	call.AdjustRet = false
	return call
}
