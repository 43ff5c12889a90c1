package ast

import (
	"slices"
	"strconv"
	"strings"
)

var precedence = map[string]int{
	"||": 1, "&&": 2, "|": 3, "^": 4, "&": 5, "==": 6, "!=": 6, "<": 7, ">": 7, "<=": 7, ">=": 7,
	"<<": 8, ">>": 8, "+": 9, "-": 9, "*": 10, "/": 10, "%": 10,
}

func (p *parser) expression() Node {
	start, condition := p.token.start, p.binary(1)
	if !p.accept("?") {
		return condition
	}
	defer p.nest()()
	choice := &If{Condition: condition}
	if !p.is(":") {
		choice.Then = p.expression()
	}
	p.expect(":")
	choice.Else = p.expression()
	choice.place = p.from(start)
	return choice
}

func (p *parser) binary(least int) Node {
	start, left := p.token.start, p.unary()
	for links := 0; precedence[p.token.text] >= least && (!p.inPredicate || !p.is("/") || p.peek().text != "{"); links++ {
		p.limitChain(links)
		op := p.next().text
		right := p.binary(precedence[op] + 1)
		left = &Binary{p.from(start), op, left, right}
	}
	return left
}

func (p *parser) unary() Node {
	defer p.nest()()
	start, op := p.token.start, p.token.text
	switch op {
	case "-", "!", "~", "*", "&", "comptime":
		p.next()
		x := p.unary()
		return &Unary{p.from(start), op, x}
	case "++", "--":
		p.next()
		x := p.unary()
		return &Step{p.from(start), op[:1], x, false}
	case "(":
		if to := p.castType(); to != nil {
			x := p.unary()
			return &Cast{p.from(start), to, x}
		}
	}
	return p.postfix(start, p.primary())
}

func (p *parser) postfix(start int, x Node) Node {
	for links := 0; ; links++ {
		switch p.limitChain(links); p.token.text {
		case ".", "->":
			if p.next(); p.token.kind != wordToken && p.token.kind != numberToken {
				p.unexpected("a field")
			}
			name := p.next().text
			x = &Member{p.from(start), x, name}
		case "[":
			p.next()
			index := p.expression()
			p.expect("]")
			x = &Index{p.from(start), x, index}
		case "++", "--":
			op := p.next().text
			x = &Step{p.from(start), op[:1], x, true}
		default:
			return x
		}
	}
}

func (p *parser) primary() Node {
	at := place{p.here()}
	switch text := p.token.text; {
	case p.token.kind == numberToken:
		value, ok := ParseInteger(text)
		if !ok {
			fail(at.At, "", "%s is no integer of at most 64 bits", text)
		}
		p.next()
		return &Integer{at, value}
	case p.token.kind == stringToken:
		// Strings that follow each other are one, as in C. Macros for colours rely on that.
		start, value := p.token.start, ""
		for links := 0; p.token.kind == stringToken; links++ {
			p.limitChain(links)
			value += unquote(p.here())
			p.next()
		}
		return &String{p.from(start), value}
	case p.token.kind == variableToken:
		return p.variable()
	case p.token.kind == mapToken:
		return p.mapAccess()
	case text == "{":
		return p.block()
	case text == "if":
		return p.ifChain()
	case text == "(":
		return p.parenthesised()
	case text == "typeof":
		return p.typeName()
	case text == "sizeof" || text == "offsetof":
		return p.measure()
	case p.token.kind != wordToken:
		p.unexpected("an expression")
	}
	call := &Call{Name: p.next().text}
	if p.is("!") && p.peek().text == "(" {
		p.next()
	}
	if call.Bare = !p.accept("("); !call.Bare {
		p.list(")", func() { call.Args = append(call.Args, p.expression()) })
	}
	call.place = p.from(at.At.Start)
	return call
}

func (p *parser) variable() Node {
	at, name := place{p.here()}, p.next().text
	switch n, err := strconv.Atoi(name[1:]); {
	case name == "$#":
		return &Parameter{at, 0}
	case err == nil && n > 0:
		return &Parameter{at, n}
	case name == "$" || isDigit(name[1]):
		fail(at.At, "", "%s is neither a variable nor a parameter, which count from $1", name)
	}
	return &Variable{at, name}
}

// newVariable takes the name of a variable that is being declared.
func (p *parser) newVariable() string {
	if p.token.kind != variableToken {
		p.unexpected("a $variable")
	}
	at := p.here()
	v, isVariable := p.variable().(*Variable)
	if !isVariable {
		fail(at, "", "%s is a parameter of the script, and cannot name a variable", at.Text())
	}
	return v.Name
}

func (p *parser) mapAccess() Node {
	start := p.token.start
	m := &Map{Name: p.next().text}
	if keyStart := p.token.end; p.accept("[") {
		key := &Tuple{}
		p.list("]", func() { key.Items = append(key.Items, p.expression()) })
		if key.place, m.Key = p.from(keyStart), key; len(key.Items) == 1 {
			m.Key = key.Items[0]
		}
	}
	m.place = p.from(start)
	return m
}

// parenthesised reads a tuple, a record, or an expression in parentheses.
func (p *parser) parenthesised() Node {
	tuple, start, endsInComma := &Tuple{}, p.next().start, false
	isRecord := p.token.kind == wordToken && p.peek().text == "="
	p.list(")", func() {
		if isRecord {
			if slices.Contains(tuple.Names, p.token.text) {
				fail(p.here(), "", "the record has two fields named %s", p.token.text)
			}
			p.limitChain(len(tuple.Names))
			tuple.Names = append(tuple.Names, p.take(wordToken, "the name of a field"))
			p.expect("=")
		}
		tuple.Items = append(tuple.Items, p.expression())
		endsInComma = p.is(",")
	})
	if len(tuple.Items) == 1 && !isRecord && !endsInComma {
		return tuple.Items[0]
	}
	tuple.place = p.from(start)
	return tuple
}

// castType reads the start of a cast. If there is none, it takes nothing and returns nil.
func (p *parser) castType() *Type {
	before := p.mark()
	p.next()
	to := p.typeName()
	if to != nil && to.Of != nil {
		p.expect(")")
		return to
	} else if to != nil && !p.isValue(to.Name) && p.accept(")") && (p.token.kind > endToken && p.token.kind < signToken || p.is("(", "-", "!", "~", "*", "&", "++", "--")) {
		return to
	}
	p.rewind(before)
	return nil
}

// typeName reads a type, or returns nil if none starts here.
func (p *parser) typeName() *Type {
	defer p.nest()()
	t, start := &Type{}, p.token.start
	var words []string
	if p.accept("typeof") {
		p.expect("(")
		t.Of = p.typeOrExpression()
		p.expect(")")
	}
	const mostWords = 6
	for t.Of == nil && p.token.kind == wordToken && len(words) < mostWords && !p.is("if", "comptime") {
		if word := p.next().text; word != "const" && word != "volatile" {
			words = append(words, word)
		}
	}
	if t.Of == nil && words == nil {
		return nil
	}
	t.Name, t.Suffixes = strings.Join(words, " "), p.typeSuffixes()
	t.place = p.from(start)
	return t
}

func (p *parser) typeSuffixes() (suffixes []int) {
	const mostSuffixes, longestArray = 16, 1 << 24
	for len(suffixes) < mostSuffixes {
		before, length := p.mark(), uint64(0)
		if p.accept("*") {
			suffixes = append(suffixes, Pointer)
			p.accept("const")
			continue
		} else if !p.accept("[") {
			break
		} else if n, isNumber := ParseInteger(p.token.text); isNumber && n <= longestArray {
			length = n
			p.next()
		}
		if !p.accept("]") {
			p.rewind(before)
			break
		}
		suffixes = append(suffixes, int(length))
	}
	return suffixes
}

// typeOrExpression reads the operand of sizeof and its relatives.
func (p *parser) typeOrExpression() *Type {
	before := p.mark()
	if t := p.typeName(); t != nil && (t.Of != nil || p.is(")", ",")) {
		return t
	}
	p.rewind(before)
	of := p.expression()
	return &Type{place: place{of.Span()}, Of: of}
}

func (p *parser) measure() Node {
	word := p.next()
	p.expect("(")
	m := &Measure{Type: p.typeOrExpression()}
	if word.text == "offsetof" {
		for p.expect(","); m.Field == nil || p.accept("."); {
			m.Field = append(m.Field, p.take(wordToken, "a field"))
		}
	}
	p.expect(")")
	m.place = p.from(word.start)
	return m
}
