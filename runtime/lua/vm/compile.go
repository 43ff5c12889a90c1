package vm

import (
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// The compiler turns each node of a syntax tree into a Go closure of one of these types.
type (
	expression func(*frame) register
	condition  func(*frame) bool
	statement  func(*frame) flow
	// A spread is a call or "...", which has any number of values. If it has exactly one, that is the
	// register. Otherwise they are on top of gopher-lua's stack.
	spread func(*frame) (only register, count int)
)

// A flow says where control goes after a statement.
type flow int

const (
	proceed flow = iota
	leaveLoop
	// leaveFunction follows a return statement, which has set the frame's results.
	leaveFunction
	// tailCall says that the frame now has the callee's closure, and the stack only its arguments.
	tailCall
	// firstLabel and the values above it stand for a goto to each of a function's labels.
	firstLabel
)

// maxUpvalues is Lua's own limit.
const maxUpvalues = 255

// A site is an operation that can fail or call a function.
type site struct {
	node syntax.Node
	// variable is the name that a call's result is assigned to, if any.
	variable string
	// event is the metamethod that the operation may call, such as "__index".
	event string
	scope *scope
}

// A local is where a variable lives in its function's frame.
type local struct {
	slot int
	// inCell says that closures capture the variable, so the slot refers to a cell.
	inCell bool
}

// bind starts a new instance of a variable.
func (l local) bind(f *frame, value register) {
	if l.inCell {
		value = register{ref: &cell{value: value}}
	}
	f.slots[l.slot] = value
}

func (f *frame) cellIn(slot int) *cell { return f.slots[slot].ref.(*cell) }

// A scope lists the locals that are visible at some place, innermost first.
type scope struct {
	local
	name  string
	outer *scope
}

// A compiler compiles one function. It panics with a *diag.Error at a limit.
type compiler struct {
	proto *prototype
	// forProbes makes every float that equals an integer into one, as probe functions have it.
	forProbes bool

	locals   map[*syntax.Variable]local
	upvalues map[*syntax.Variable]int
	scope    *scope
	top      int // the first free slot
	labels   map[*syntax.Label]flow
	// closing counts the to-be-closed variables in scope. They rule out tail calls.
	closing int
	// depth is how many closures enclose the one being made, and deepest is its greatest value.
	depth, deepest int
	variables      map[*syntax.Call]string
}

// compileChunk compiles a resolved file. The result's upvalues start with _ENV. Its error is a
// *diag.Error.
func (v *VM) compileChunk(def *syntax.Function) (proto *prototype, err error) {
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case *diag.Error:
			err = problem
		default:
			panic(problem)
		}
	}()
	env := &syntax.Variable{Name: "_ENV"}
	proto = &prototype{vm: v, chunk: &chunk{def: def, env: env}, def: def, upvalues: []*syntax.Variable{env}}
	return proto.compile(false), nil
}

func (p *prototype) compile(forProbes bool) *prototype {
	c := &compiler{
		proto: p, forProbes: forProbes,
		locals: map[*syntax.Variable]local{}, labels: map[*syntax.Label]flow{}, variables: map[*syntax.Call]string{},
	}
	c.upvalues = make(map[*syntax.Variable]int, len(p.upvalues))
	for i, variable := range p.upvalues {
		c.upvalues[variable] = i
	}
	p.params = c.declare(p.def.Params...)
	p.entry, p.isCallFree = c.site(p.def, ""), !p.def.IsVararg
	p.body = c.block(p.def.Body)
	if len(p.def.Captures) > maxUpvalues {
		panic(diag.Errorf(p.def.At, "the function is too large: it uses more than %d variables from outside", maxUpvalues).
			WithHint("keep related values in a table").InLua(syntax.OverLimit("upvalues", maxUpvalues, p.def.At)))
	}
	// A slot takes a tenth of what a stack's value stands for, and a nested closure about half.
	p.cost = 2 + c.deepest/2 + p.slots/10
	return p
}

// probeVariant returns the same function, compiled with the numbers of probe functions.
func (p *prototype) probeVariant() *prototype {
	if p.forProbes == nil {
		p.forProbes = (&prototype{vm: p.vm, chunk: p.chunk, def: p.def, upvalues: p.upvalues}).compile(true)
	}
	return p.forProbes
}

func (c *compiler) site(node syntax.Node, event string) *site {
	call, _ := node.(*syntax.Call)
	return &site{node: node, variable: c.variables[call], event: event, scope: c.scope}
}

// nest notes that a closure will run inside the one being made. The caller defers its result, which
// also frees the slots that were reserved meanwhile.
func (c *compiler) nest() (leave func()) {
	top, scope := c.top, c.scope
	c.depth++
	c.deepest = max(c.deepest, c.depth)
	return func() { c.depth, c.top, c.scope = c.depth-1, top, scope }
}

// reserve returns the first of some free slots.
func (c *compiler) reserve(count int) int {
	c.top += count
	c.proto.slots = max(c.proto.slots, c.top)
	return c.top - count
}

func (c *compiler) declare(variables ...*syntax.Variable) []local {
	locals := make([]local, len(variables))
	for i, variable := range variables {
		locals[i] = local{c.reserve(1), variable.Captured}
		c.locals[variable], c.scope = locals[i], &scope{locals[i], variable.Name, c.scope}
	}
	return locals
}

// upvalue returns the index of a variable from outside among the closure's cells.
func (c *compiler) upvalue(variable *syntax.Variable) int {
	index, known := c.upvalues[variable]
	if !known {
		index = len(c.proto.upvalues)
		c.upvalues[variable], c.proto.upvalues = index, append(c.proto.upvalues, variable)
	}
	return index
}

// cellOf returns how to find the cell of a captured variable, be it this function's own or not.
func (c *compiler) cellOf(variable *syntax.Variable) cellRef {
	if l, isOwn := c.locals[variable]; isOwn {
		return cellRef{index: l.slot}
	}
	return cellRef{index: c.upvalue(variable), isUpvalue: true}
}

type cellRef struct {
	index     int
	isUpvalue bool
}

func (r cellRef) in(f *frame) *cell {
	if r.isUpvalue {
		return f.closure.cells[r.index]
	}
	return f.cellIn(r.index)
}

func (c *compiler) function(def *syntax.Function) expression {
	proto := (&prototype{vm: c.proto.vm, chunk: c.proto.chunk, def: def}).compile(c.forProbes)
	captures := make([]cellRef, len(proto.upvalues))
	for i, variable := range proto.upvalues {
		captures[i] = c.cellOf(variable)
	}
	return func(f *frame) register {
		cells := make([]*cell, len(captures))
		for i, capture := range captures {
			cells[i] = capture.in(f)
		}
		return register{ref: &newClosure(proto, cells).function}
	}
}

// nameResult notes that value, if it is a call, is assigned to a name.
func (c *compiler) nameResult(name string, value syntax.Expr) {
	if call, ok := value.(*syntax.Call); ok {
		c.variables[call] = name
	}
}

// lastName returns the name that an expression ends in: the b of b, of a.b and of the key "b". For
// any other expression it returns "".
func lastName(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Name:
		return e.Name
	case *syntax.String:
		return e.Value
	case *syntax.Index:
		if key, ok := e.Key.(*syntax.String); ok {
			return key.Value
		}
	}
	return ""
}
