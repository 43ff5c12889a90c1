// Package syntax scans and parses Lua 5.4 into a tree, in which each node has its position in the
// source.
//
// The parser is written by hand, by recursive descent, so that its errors can point at the exact
// place and give a hint, above all for habits from C and bpftrace. Both the compiler and the host's
// Lua runtime start from this tree. The package imports only diag and number.
package syntax

import "gtr/dsl/diag"

// A Node is any part of the tree.
type Node interface {
	Span() diag.Span
}

// An Expr is an expression.
type Expr interface {
	Node
	expr()
}

// A Stmt is a statement.
type Stmt interface {
	Node
	stmt()
}

// ExprAt is the source span of an expression.
type ExprAt struct{ At diag.Span }

// Span returns the whole expression's span.
func (e ExprAt) Span() diag.Span { return e.At }
func (ExprAt) expr()             {}

// StmtAt is the source span of a statement.
type StmtAt struct{ At diag.Span }

// Span returns the whole statement's span.
func (s StmtAt) Span() diag.Span { return s.At }
func (StmtAt) stmt()             {}

// A Variable is one declaration of a local or a parameter.
type Variable struct {
	At     diag.Span
	Name   string
	Attrib Attrib

	// Set by package resolve.
	Owner      *Function
	Captured   bool // an inner function uses it
	Reassigned bool // it is the target of an assignment
	Initial    Expr // the expression that a local statement pairs with it, or nil
}

// An Attrib is the attribute in angle brackets after a local's name.
type Attrib uint8

// The attributes.
const (
	Plain Attrib = iota
	Const
	Close
)

// Expressions.
type (
	// Nil is nil.
	Nil struct{ ExprAt }

	// Bool is true or false.
	Bool struct {
		ExprAt
		Value bool
	}

	// Int is an integer numeral.
	Int struct {
		ExprAt
		Value int64
	}

	// Float is a numeral with a point or an exponent, or a decimal past 64 bits.
	Float struct {
		ExprAt
		Value float64
	}

	// String is a string literal, with its escapes decoded.
	String struct {
		ExprAt
		Value string
	}

	// Vararg is "...".
	Vararg struct{ ExprAt }

	// Name is a use of a local or a global.
	Name struct {
		ExprAt
		Name string

		// Set by package resolve. Both are nil for an ordinary global.
		Var *Variable // the local that it names
		Env *Variable // else the local _ENV that it is a field of
	}

	// Index is Object[Key]. In Object.name, Key is a String that spans the name.
	Index struct {
		ExprAt
		Object, Key Expr
	}

	// Call is Func(Args), or with Method, Func:Method(Args).
	Call struct {
		ExprAt
		Func   Expr
		Method *String
		Args   []Expr
	}

	// Function is a function body. A whole file is a vararg Function too.
	Function struct {
		ExprAt
		Name     string      // as declared, such as "m.f"; "" if anonymous
		Params   []*Variable // a method's first is self
		IsVararg bool
		Body     []Stmt

		// Set by package resolve. Both cover the functions nested in this one.
		Captures []*Variable // the outer locals that it uses, each once
		Globals  []string    // the globals that it uses, each once
	}

	// Table is a table constructor.
	Table struct {
		ExprAt
		Fields []Field
	}

	// Binary is Left Op Right, "and" and "or" included.
	Binary struct {
		ExprAt
		Op          Op
		OpAt        diag.Span
		Left, Right Expr
	}

	// Unary is Op Operand.
	Unary struct {
		ExprAt
		Op      Op
		Operand Expr
	}

	// Paren is (Inner), which has one value.
	Paren struct {
		ExprAt
		Inner Expr
	}
)

// A Field is one entry of a Table. Key is nil for a positional entry, and a
// String for name = value.
type Field struct {
	Key, Value Expr
}

// Statements.
type (
	// Local is local Vars = Values.
	Local struct {
		StmtAt
		Vars   []*Variable
		Values []Expr
	}

	// LocalFunction is local function Var() ... end.
	LocalFunction struct {
		StmtAt
		Var  *Variable
		Func *Function
	}

	// Assign is Targets = Values; each target is a Name or an Index.
	// "function a.b() end" parses to an Assign.
	Assign struct {
		StmtAt
		Targets, Values []Expr
	}

	// CallStmt is a call whose results are dropped.
	CallStmt struct {
		StmtAt
		Call *Call
	}

	// Do is do Body end.
	Do struct {
		StmtAt
		Body []Stmt
	}

	// While is while Cond do Body end.
	While struct {
		StmtAt
		Cond Expr
		Body []Stmt
	}

	// Repeat is repeat Body until Cond.
	Repeat struct {
		StmtAt
		Body []Stmt
		Cond Expr
	}

	// If is if Cond then Then else Else end. An elseif is an If alone in Else.
	If struct {
		StmtAt
		Cond       Expr
		Then, Else []Stmt
	}

	// NumericFor is for Var = Start, Limit, Step do Body end. Step may be nil.
	NumericFor struct {
		StmtAt
		Var                *Variable
		Start, Limit, Step Expr
		Body               []Stmt
	}

	// GenericFor is for Vars in Values do Body end.
	GenericFor struct {
		StmtAt
		Vars   []*Variable
		Values []Expr
		Body   []Stmt
	}

	// Return is return Values.
	Return struct {
		StmtAt
		Values []Expr
	}

	// Break is break.
	Break struct{ StmtAt }

	// Goto is goto Name.
	Goto struct {
		StmtAt
		Name   string
		Target *Label // set by package resolve
	}

	// Label is ::Name::.
	Label struct {
		StmtAt
		Name string
	}
)

// An Op is a unary or binary operator.
type Op uint8

// The operators.
const (
	Or Op = iota
	And
	Lt
	Gt
	Le
	Ge
	Ne
	Eq
	BitOr
	BitXor
	BitAnd
	Shl
	Shr
	Concat
	Add
	Sub
	Mul
	Div
	FloorDiv
	Mod
	Pow
	Not
	Len
	Neg
	BitNot
)

// String returns the operator as it is written.
func (op Op) String() string {
	return [...]string{
		"or", "and", "<", ">", "<=", ">=", "~=", "==", "|", "~", "&", "<<", ">>", "..",
		"+", "-", "*", "/", "//", "%", "^", "not", "#", "-", "~",
	}[op]
}
