package syntax

import (
	"errors"
	"fmt"
	"strings"

	"gtr/dsl/diag"
)

// MaxTokens bounds the memory that a file takes to compile.
const MaxTokens = 1_000_000

// Limits on the depth of the tree, which its users walk by recursion.
const (
	// MaxNesting bounds blocks and expressions inside one another.
	MaxNesting = 200
	// MaxChain bounds the length of chains such as a + b + c, a.b.c and a series of elseif.
	MaxChain = 10000
)

// These limits are Lua's own.
const (
	// MaxLocals is the most locals that one function may have in scope.
	MaxLocals = 200
	// maxValues bounds a list of expressions, such as a call's arguments.
	maxValues = 254
)

// TooManyLocals returns the error for a variable that is past MaxLocals in a function.
func TooManyLocals(v *Variable, in diag.Span) *diag.Error {
	return diag.Errorf(v.At, "more than %d local variables in one function", MaxLocals).
		WithHint("keep related values in a table, or end their scope with do ... end").InLua(OverLimit("local variables", MaxLocals, in))
}

type parser struct {
	scanner  scanner
	token    token     // the next one
	previous diag.Span // of the last one taken
	function diag.Span // the keyword of the innermost function, or else the whole file

	tokens, nesting, chain int

	// The likely causes of a missing end: an "else if", and a block whose end is wrongly indented.
	elseIf, misaligned diag.Span
}

// Parse returns a file as a vararg function. Its error is a *diag.Error.
func Parse(file *diag.File) (chunk *Function, err error) {
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case *diag.Error:
			err = problem
		default:
			panic(problem)
		}
	}()
	whole := diag.Span{File: file, End: len(file.Text)}
	p := &parser{scanner: newScanner(file), function: whole}
	p.advance()
	body := p.block()
	if p.token.kind != endOfFile {
		panic(diag.Errorf(p.token.at, "unexpected '%s'", p.token.kind).WithHint("nothing that it could belong to is open here").
			InLua(near("<eof> expected", p.token.at)))
	}
	return &Function{ExprAt: ExprAt{whole}, IsVararg: true, Body: body}, nil
}

// IsIncomplete reports whether err, from Parse, means only that the text ends too early, so that
// more lines could complete it.
func IsIncomplete(err error) bool {
	problem, ok := errors.AsType[*diag.Error](err)
	if !ok || problem.At.File == nil {
		return false
	}
	switch at := problem.At; problem.Message {
	case "unfinished long string", "unfinished long comment":
		return true
	case "unfinished string": // the line may end in a backslash
		rest := at.File.Text[at.End:]
		return rest == `\` || rest == "" && strings.HasSuffix(at.Text(), "\n")
	}
	return problem.At.Start == problem.At.End
}

// advance takes the next token.
func (p *parser) advance() token {
	taken := p.token
	p.previous = taken.at
	p.token = p.scanner.scan()
	if p.tokens++; p.tokens > MaxTokens && p.token.kind != endOfFile {
		panic(diag.Errorf(p.token.at, "the file has more than %d names, numbers, strings and symbols", MaxTokens).WithHint(bulkHint))
	}
	return taken
}

func (p *parser) accept(k kind) bool {
	if p.token.kind != k {
		return false
	}
	p.advance()
	return true
}

func (p *parser) expect(k kind, hint string) token {
	if p.token.kind != k {
		panic(p.expected("'"+string(k)+"'", hint))
	}
	return p.advance()
}

func (p *parser) close(closer kind, opener token) {
	if p.token.kind != closer {
		panic(p.unclosed(closer, opener))
	}
	if closer == "end" {
		p.noteIndentation(opener)
	}
	p.advance()
}

func (p *parser) name(hint string) token {
	if p.token.kind == nameToken {
		return p.advance()
	}
	if word := string(p.token.kind); isKeyword(word) && p.token.at.Line() == p.previous.Line() {
		hint = fmt.Sprintf("'%s' is a reserved word; as a field, write [%q]", word, word)
	}
	panic(p.expected("a name", hint))
}

// nest enters a block or expression. The caller decrements p.nesting.
func (p *parser) nest() {
	if p.nesting++; p.nesting > MaxNesting {
		panic(diag.Errorf(p.token.at, "the code is nested more than %d deep", MaxNesting).
			WithHint("move the inner part into a local or a function").InLua(near("C stack overflow", p.token.at)))
	}
}

// link counts one more element of a chain. The caller restores p.chain at the chain's end.
func (p *parser) link() {
	if p.chain++; p.chain > MaxChain {
		panic(diag.Errorf(p.token.at, "the chain is more than %d long", MaxChain).
			WithHint("split it, or use a table and a loop"))
	}
}

func (p *parser) exprFrom(start diag.Span) ExprAt { return ExprAt{start.To(p.previous)} }
func (p *parser) stmtFrom(start diag.Span) StmtAt { return StmtAt{start.To(p.previous)} }
