package syntax

import "gtr/dsl/diag"

func (p *parser) atBlockEnd() bool {
	switch p.token.kind {
	case endOfFile, "end", "else", "elseif", "until", ")":
		return true
	}
	return false
}

func (p *parser) block() []Stmt {
	p.nest()
	var body []Stmt
	for !p.atBlockEnd() {
		if !p.accept(";") {
			body = append(body, p.statement())
		}
	}
	p.nesting--
	return body
}

func (p *parser) blockToEnd(opener token) []Stmt {
	body := p.block()
	p.close("end", opener)
	return body
}

func (p *parser) statement() Stmt {
	first := p.token
	switch first.kind {
	case nameToken, "(":
		return p.callOrAssignment()
	case "if":
		return p.ifStatement(first)
	case "for":
		return p.forStatement()
	case "function":
		return p.functionStatement()
	case "local":
		return p.localStatement()
	case "return":
		return p.returnStatement()
	case "while":
		p.advance()
		cond := p.condition("do", "the form is: while CONDITION do ... end")
		body := p.blockToEnd(first)
		return &While{p.stmtFrom(first.at), cond, body}
	case "do":
		body := p.blockToEnd(p.advance())
		return &Do{p.stmtFrom(first.at), body}
	case "repeat":
		p.advance()
		body := p.block()
		p.close("until", first)
		cond := p.expression()
		return &Repeat{p.stmtFrom(first.at), body, cond}
	case "break":
		return &Break{StmtAt{p.advance().at}}
	case "goto":
		p.advance()
		name := p.name("the form is: goto NAME")
		return &Goto{StmtAt: p.stmtFrom(first.at), Name: name.text}
	case "::":
		const form = "a label is written ::NAME::"
		p.advance()
		name := p.name(form)
		p.expect("::", form)
		return &Label{p.stmtFrom(first.at), name.text}
	case "#":
		panic(p.expected("a statement", "a comment starts with --"))
	case "{", "}":
		panic(p.expected("a statement", "braces make tables; a block closes with 'end'"))
	}
	panic(p.expected("a statement", "a statement starts with a name or a keyword; to see a value, print(...) it"))
}

// condition parses an expression and the keyword that follows it.
func (p *parser) condition(keyword kind, form string) Expr {
	cond := p.expression()
	if p.token.kind == "=" {
		form = "= assigns; compare with =="
	}
	p.expect(keyword, form)
	return cond
}

// ifStatement parses from an if or elseif to the end of opener's statement.
func (p *parser) ifStatement(opener token) Stmt {
	start := p.advance().at
	s := &If{Cond: p.condition("then", "the form is: if CONDITION then ... end")}
	s.Then = p.block()
	switch {
	case p.token.kind == "elseif":
		p.link()
		s.Else = []Stmt{p.ifStatement(opener)}
		p.chain--
	case p.accept("else"):
		if p.token.kind == "if" && p.token.at.Line() == p.previous.Line() {
			p.elseIf = p.previous
		}
		s.Else = p.blockToEnd(opener)
	default:
		p.close("end", opener)
	}
	s.StmtAt = p.stmtFrom(start)
	return s
}

func (p *parser) variable(hint string) *Variable {
	name := p.name(hint)
	return &Variable{At: name.at, Name: name.text}
}

func (p *parser) forStatement() Stmt {
	const form = "the forms are: for i = FIRST, LAST do ... end, and for k, v in pairs(t) do ... end"
	opener := p.advance()
	vars := []*Variable{p.variable(form)}
	if p.accept("=") {
		s := &NumericFor{Var: vars[0], Start: p.expression()}
		p.expect(",", form)
		s.Limit = p.expression()
		if p.accept(",") {
			s.Step = p.expression()
		}
		p.expect("do", form)
		s.Body = p.blockToEnd(opener)
		s.StmtAt = p.stmtFrom(opener.at)
		return s
	}
	for p.accept(",") {
		vars = append(vars, p.variable(form))
	}
	p.expect("in", form)
	values := p.expressions()
	p.expect("do", form)
	body := p.blockToEnd(opener)
	return &GenericFor{p.stmtFrom(opener.at), vars, values, body}
}

func (p *parser) functionStatement() Stmt {
	const form = "a function on its own needs a name: function NAME(...) ... end"
	opener := p.advance()
	first := p.name(form)
	var target Expr = &Name{ExprAt: ExprAt{first.at}, Name: first.text}
	var params []*Variable
	name, chain := first.text, p.chain
	for params == nil && (p.token.kind == "." || p.token.kind == ":") {
		p.link()
		separator := p.advance().kind
		key := p.fieldName()
		name += string(separator) + key.Value
		target = &Index{p.exprFrom(first.at), target, key}
		if separator == ":" {
			params = []*Variable{{At: key.At, Name: "self"}}
		}
	}
	p.chain = chain
	function := p.functionBody(opener, name, params)
	return &Assign{p.stmtFrom(opener.at), []Expr{target}, []Expr{function}}
}

func (p *parser) localStatement() Stmt {
	const form = "the form is: local NAME = VALUE"
	start := p.advance().at
	if p.token.kind == "function" {
		opener := p.advance()
		v := p.variable("the form is: local function NAME(...) ... end")
		function := p.functionBody(opener, v.Name, nil)
		return &LocalFunction{p.stmtFrom(start), v, function}
	}
	s := &Local{}
	for more := true; more; more = p.accept(",") {
		v := p.variable(form)
		if len(s.Vars) == MaxLocals {
			panic(TooManyLocals(v, p.function))
		}
		v.Attrib = p.attribute()
		s.Vars = append(s.Vars, v)
	}
	if p.token.kind == "." || p.token.kind == "[" {
		panic(p.expected("'='", "a field is not declared: drop the 'local'"))
	}
	if p.accept("=") {
		s.Values = p.expressions()
	}
	s.StmtAt = p.stmtFrom(start)
	return s
}

func (p *parser) attribute() Attrib {
	const form = "the attributes are <const> and <close>"
	if !p.accept("<") {
		return Plain
	}
	name := p.name(form)
	if p.token.kind == ">=" {
		panic(p.expected("'>'", "put a space between > and ="))
	}
	p.expect(">", form)
	switch name.text {
	case "const":
		return Const
	case "close":
		return Close
	}
	panic(diag.Errorf(name.at, "unknown attribute '%s'", name.text).WithHint(form))
}

func (p *parser) returnStatement() Stmt {
	start := p.advance().at
	s := &Return{}
	if !p.atBlockEnd() && p.token.kind != ";" {
		s.Values = p.expressions()
	}
	s.StmtAt = p.stmtFrom(start)
	p.accept(";")
	if !p.atBlockEnd() {
		panic(p.expected("the end of the block", "nothing may follow 'return' in its block: is an 'end' or a comma missing?"))
	}
	return s
}

func (p *parser) callOrAssignment() Stmt {
	first := p.suffixedExpression()
	if p.token.kind != "=" && p.token.kind != "," {
		call, ok := first.(*Call)
		if !ok {
			panic(p.notAStatement(first))
		}
		return &CallStmt{StmtAt{call.At}, call}
	}
	targets := p.listFrom(first, p.suffixedExpression)
	for _, target := range targets {
		switch target.(type) {
		case *Name, *Index:
		default:
			panic(diag.Errorf(target.Span(), "cannot assign to '%s'", abridged(target.Span())).
				WithHint("only a variable or a field can be assigned"))
		}
	}
	p.expect("=", "a list of variables is followed by = and their values")
	values := p.expressions()
	return &Assign{p.stmtFrom(first.Span()), targets, values}
}
