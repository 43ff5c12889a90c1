package syntax

import "gtr/dsl/diag"

// ParseEntry is Parse for what is typed at a prompt, which may also be a list of
// expressions. The chunk then returns them.
func ParseEntry(file *diag.File) (*Function, error) {
	values, problem := parseExpressions(file)
	whole := diag.Span{File: file, End: len(file.Text)}
	if values != nil {
		return &Function{ExprAt: ExprAt{whole}, IsVararg: true, Body: []Stmt{&Return{StmtAt{whole}, values}}}, nil
	}
	chunk, err := Parse(file)
	// If neither reading parses, report the error of the one that got further, which is probably
	// the one that was meant.
	if asStatements, failed := err.(*diag.Error); failed && problem != nil && problem.At.Start > asStatements.At.Start { //nolint:errorlint // Parse wraps nothing
		return nil, problem
	}
	return chunk, err
}

// parseExpressions parses a file as a list of expressions. If more Lua follows them, it returns
// neither values nor a problem.
func parseExpressions(file *diag.File) (values []Expr, problem *diag.Error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case *diag.Error:
			values, problem = nil, thrown
		default:
			panic(thrown)
		}
	}()
	p := &parser{scanner: newScanner(file)}
	p.advance()
	p.previous = p.token.at // an error names what came before
	values = p.expressions()
	if p.accept(";"); p.token.kind != endOfFile {
		return nil, foreignSyntax(p.token.at)
	}
	return values, nil
}
