// Package ast parses bpftrace's language into a syntax tree.
//
// The tree keeps the comments, so that a translation can have them too. C definitions are only
// delimited here, and attach points stay text. The limits are those of Lua's parser. Of gtr the
// package imports only diag and syntax.
package ast

import "gtr/dsl/diag"

// A Program is a whole script.
type Program struct {
	// Header has the comments before the first definition, and Closing those after the last.
	Header, Closing []string
	// C has the definitions in C, in order.
	C      []CText
	Config []Setting
	// Items are probes, macros and declarations of maps.
	Items []Statement
}

// A CText is a line for the preprocessor, or a definition without its semicolon.
type CText struct {
	Notes
	At          diag.Span
	IsDirective bool
}

// A Setting is one line of a config block.
type Setting struct {
	At          diag.Span
	Name, Value string
}

// Notes are the comments around a statement, a line each and without their delimiters. An empty
// line of the source is Blank.
type Notes struct {
	Before []string
	After  string
}

// Blank stands for an empty line among comments.
const Blank = "\n"

// A Statement is a node with its comments.
type Statement struct {
	Notes
	Node
}

// A Node is an expression, a statement or an item of a program.
type Node interface{ Span() diag.Span }

type place struct{ At diag.Span }

func (p place) Span() diag.Span { return p.At }

// The items of a program.
type (
	// A Probe is an action block with its attach points. Predicate may be nil.
	Probe struct {
		place
		Points    []diag.Span
		Predicate Node
		Body      *Block
	}
	// A Macro has parameters that keep their signs: $a, @m or x.
	Macro struct {
		place
		Name   string
		Params []string
		Body   *Block
	}
	// A MapDeclaration is let @name = kind(size).
	MapDeclaration struct {
		place
		Name, Kind string
		Size       Node
	}
)

// The statements that have no value.
type (
	// An Assign has the Op "" for =, and "+" for +=. Its Target is a Variable or a Map, or nil for _.
	Assign struct {
		place
		Op            string
		Target, Value Node
	}
	// A Let declares a variable. Type and Value may be nil.
	Let struct {
		place
		Name  string
		Type  *Type
		Value Node
	}
	// A Loop is a while or an unroll, as Word says. Head is its condition or its count.
	Loop struct {
		place
		Word string
		Head Node
		Body *Block
	}
	// A For goes through the map From, or else from From up to To.
	For struct {
		place
		Name     string
		From, To Node
		Body     *Block
	}
	// A Jump is a break, a continue or a return. Value may be nil.
	Jump struct {
		place
		Word  string
		Value Node
	}
)

// The expressions.
type (
	// An Integer is a literal, which has no sign.
	Integer struct {
		place
		Value uint64
	}
	// A String is a literal.
	String struct {
		place
		Value string
	}
	// A Parameter is $1, $2 and so on. N is 0 for $#.
	Parameter struct {
		place
		N int
	}
	// A Variable has a Name that starts with $.
	Variable struct {
		place
		Name string
	}
	// A Map has a Name that starts with @. Key is nil if none is written.
	Map struct {
		place
		Name string
		Key  Node
	}
	// A Call is of a function or a macro. A Bare one has no parentheses, and may also be a constant.
	Call struct {
		place
		Name string
		Args []Node
		Bare bool
	}
	// A Unary has one of the operators - ! ~ * & and comptime.
	Unary struct {
		place
		Op string
		X  Node
	}
	// A Step is an increment, whose Op is "+", or a decrement.
	Step struct {
		place
		Op     string
		X      Node
		IsPost bool
	}
	// A Binary has an operator as in C.
	Binary struct {
		place
		Op   string
		X, Y Node
	}
	// An If is a statement or a ternary. Then is nil in x ?: y, and Else if there is none.
	If struct {
		place
		Condition, Then, Else Node
	}
	// A Block has a value if its last statement lacks a semicolon. Closing has its last comments.
	Block struct {
		place
		Statements []Statement
		HasValue   bool
		Closing    []string
	}
	// A Cast converts X.
	Cast struct {
		place
		Type *Type
		X    Node
	}
	// A Member is X.Name or X->Name. In a tuple the name is a number.
	Member struct {
		place
		X    Node
		Name string
	}
	// An Index is X[Index].
	Index struct {
		place
		X, Index Node
	}
	// A Tuple with Names is a record.
	Tuple struct {
		place
		Items []Node
		Names []string
	}
	// A Type is a Name, or else the type Of an expression. Each of its Suffixes is the length of an
	// array, which may be 0, or Pointer.
	Type struct {
		place
		Name     string
		Of       Node
		Suffixes []int
	}
	// A Measure is sizeof(Type), or offsetof(Type, Field).
	Measure struct {
		place
		Type  *Type
		Field []string
	}
)

// Pointer is the suffix * of a Type.
const Pointer = -1
