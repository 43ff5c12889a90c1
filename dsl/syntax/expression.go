package syntax

import "gtr/dsl/diag"

// binaryOps gives how tightly each operator binds on its left and its right.
var binaryOps = map[kind]struct {
	op          Op
	left, right int
}{
	"or": {Or, 1, 1}, "and": {And, 2, 2},
	"<": {Lt, 3, 3}, ">": {Gt, 3, 3}, "<=": {Le, 3, 3}, ">=": {Ge, 3, 3}, "~=": {Ne, 3, 3}, "==": {Eq, 3, 3},
	"|": {BitOr, 4, 4}, "~": {BitXor, 5, 5}, "&": {BitAnd, 6, 6}, "<<": {Shl, 7, 7}, ">>": {Shr, 7, 7},
	"..": {Concat, 9, 8},
	"+":  {Add, 10, 10}, "-": {Sub, 10, 10},
	"*": {Mul, 11, 11}, "/": {Div, 11, 11}, "//": {FloorDiv, 11, 11}, "%": {Mod, 11, 11},
	"^": {Pow, 14, 13},
}

var unaryOps = map[kind]Op{"not": Not, "#": Len, "-": Neg, "~": BitNot}

const unaryBinding = 12

func (p *parser) expression() Expr { return p.operation(0) }

func (p *parser) expressions() []Expr { return p.listFrom(p.expression(), p.expression) }

// listFrom parses the rest of a list whose items are separated by commas.
func (p *parser) listFrom(first Expr, item func() Expr) []Expr {
	list := []Expr{first}
	for p.accept(",") {
		if len(list) == maxValues {
			panic(diag.Errorf(p.token.at, "the list has more than %d values", maxValues).WithHint("keep related values in a table").
				InLua(near("function or expression needs too many registers", p.token.at)))
		}
		list = append(list, item())
	}
	return list
}

// operation parses an expression whose operators bind more tightly than floor.
func (p *parser) operation(floor int) Expr {
	p.nest()
	start, chain := p.token.at, p.chain
	var left Expr
	if op, ok := unaryOps[p.token.kind]; ok {
		p.advance()
		operand := p.operation(unaryBinding)
		left = &Unary{p.exprFrom(start), op, operand}
	} else {
		left = p.simpleExpression()
	}
	for next := binaryOps[p.token.kind]; next.left > floor; next = binaryOps[p.token.kind] {
		p.link()
		opAt := p.advance().at
		right := p.operation(next.right)
		left = &Binary{p.exprFrom(start), next.op, opAt, left, right}
	}
	p.nesting--
	p.chain = chain
	return left
}

func (p *parser) simpleExpression() Expr {
	at := ExprAt{p.token.at}
	switch p.token.kind {
	case numberToken:
		numeral := p.advance().numeral
		if numeral.IsFloat {
			return &Float{at, numeral.Float}
		}
		return &Int{at, numeral.Int}
	case stringToken:
		return &String{at, p.advance().text}
	case "true", "false":
		return &Bool{at, p.advance().kind == "true"}
	case "nil":
		p.advance()
		return &Nil{at}
	case "...":
		p.advance()
		return &Vararg{at}
	case "{":
		return p.table()
	case "function":
		return p.functionBody(p.advance(), "", nil)
	}
	return p.suffixedExpression()
}

func (p *parser) primaryExpression() Expr {
	switch first := p.token; first.kind {
	case nameToken:
		return &Name{ExprAt: ExprAt{first.at}, Name: p.advance().text}
	case "(":
		p.advance()
		inner := p.expression()
		p.close(")", first)
		return &Paren{p.exprFrom(first.at), inner}
	case "[":
		panic(p.expected("an expression", "a list goes in braces: {1, 2, 3}"))
	}
	panic(p.expected("an expression", "a value must follow '"+abridged(p.previous)+"'"))
}

func (p *parser) suffixedExpression() Expr {
	start, chain := p.token.at, p.chain
	e := p.primaryExpression()
	for {
		switch next := p.token; next.kind {
		case ".":
			p.advance()
			key := p.fieldName()
			e = &Index{p.exprFrom(start), e, key}
		case "[":
			key := p.bracketedKey()
			e = &Index{p.exprFrom(start), e, key}
		case ":":
			p.advance()
			method := p.fieldName()
			args := p.arguments()
			e = &Call{p.exprFrom(start), e, method, args}
		case "(", "{", stringToken:
			args := p.arguments()
			e = &Call{p.exprFrom(start), e, nil, args}
		default:
			p.chain = chain
			return e
		}
		p.link()
	}
}

func (p *parser) bracketedKey() Expr {
	opener := p.advance()
	key := p.expression()
	if p.token.kind == "," {
		panic(p.expected("']'", "a key of several parts goes in braces: m[{a, b}]"))
	}
	p.close("]", opener)
	return key
}

func (p *parser) fieldName() *String {
	name := p.name("a name follows '" + p.previous.Text() + "'; other keys go in brackets, as in t[1]")
	return &String{ExprAt{name.at}, name.text}
}

func (p *parser) arguments() []Expr {
	if p.token.kind == "{" || p.token.kind == stringToken {
		return []Expr{p.simpleExpression()}
	}
	opener := p.expect("(", "a colon calls a method, as in x:f(); a field is x.f, and in a table, name = value")
	var args []Expr
	if p.token.kind != ")" {
		args = p.expressions()
	}
	p.close(")", opener)
	return args
}

func (p *parser) table() Expr {
	opener := p.advance()
	var fields []Field
	for p.token.kind != "}" && p.token.kind != endOfFile {
		fields = append(fields, p.field())
		if !p.accept(",") && !p.accept(";") {
			break
		}
	}
	p.close("}", opener)
	return &Table{p.exprFrom(opener.at), fields}
}

func (p *parser) field() Field {
	if p.token.kind == "[" {
		key := p.bracketedKey()
		p.expect("=", "the form is: [KEY] = VALUE")
		return Field{key, p.expression()}
	}
	if ahead := p.scanner; isWordByte(firstByte(p.token)) && p.token.kind != numberToken && ahead.scan().kind == "=" {
		key := p.fieldName()
		p.advance()
		return Field{key, p.expression()}
	}
	value := p.expression()
	if p.token.kind == ":" {
		panic(p.expected("'}'", `a field is written name = value, or ["key"] = value`))
	}
	return Field{Value: value}
}

func firstByte(t token) byte { return t.at.File.Text[t.at.Start] }

func (p *parser) functionBody(opener token, name string, params []*Variable) *Function {
	const form = "parameters are names in parentheses: function(a, b) ... end"
	f := &Function{Name: name, Params: params}
	parenthesis := p.expect("(", form)
	for more := p.token.kind != ")"; more; more = !f.IsVararg && p.accept(",") {
		if f.IsVararg = p.accept("..."); !f.IsVararg {
			f.Params = append(f.Params, p.variable(form))
		}
	}
	p.close(")", parenthesis)
	outer := p.function
	p.function = opener.at
	f.Body = p.blockToEnd(opener)
	p.function = outer
	f.ExprAt = p.exprFrom(opener.at)
	return f
}
