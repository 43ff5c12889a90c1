package ast

import "strings"

func (p *parser) block() *Block {
	defer p.nest()()
	defer func(outer bool) { p.inPredicate = outer }(p.inPredicate)
	p.inPredicate = false
	block, start := &Block{}, p.token.start
	p.expect("{")
	for !p.is("}") {
		if p.accept(";") {
			block.HasValue = false
			continue
		}
		s := Statement{Notes: Notes{Before: p.claimComments()}}
		endsInBrace := p.is("if", "while", "for", "unroll", "{")
		s.Node = p.statement()
		if block.HasValue = !p.accept(";"); block.HasValue && !endsInBrace && !p.is("}") {
			p.unexpected("';'")
		}
		s.After = p.claimTrailing()
		block.Statements = append(block.Statements, s)
	}
	block.Closing = p.claimComments()
	p.next()
	block.place = p.from(start)
	return block
}

func (p *parser) statement() Node {
	start, word := p.token.start, p.token.text
	switch word {
	case "{":
		return p.block()
	case "if":
		return p.ifChain()
	case "while", "unroll":
		p.next()
		loop := &Loop{Word: word, Head: p.expression()}
		loop.place, loop.Body = p.from(start), p.block()
		return loop
	case "for":
		return p.forLoop()
	case "break", "continue", "return":
		jump := &Jump{Word: p.next().text}
		if word == "return" && !p.is(";", "}") {
			jump.Value = p.expression()
		}
		jump.place = p.from(start)
		return jump
	case "let":
		return p.let()
	case "import":
		fail(p.here(), "", "gtr does not translate bpftrace's 'import'")
	}
	return p.assignment()
}

func (p *parser) assignment() Node {
	start, target := p.token.start, p.expression()
	op, isAssignment := strings.CutSuffix(p.token.text, "=")
	if !isAssignment || p.token.kind != signToken {
		return target
	}
	switch left := target.(type) {
	case *Variable, *Map:
	default:
		if name, isName := left.(*Call); !isName || name.Name != "_" || op != "" {
			fail(target.Span(), "", "only a $variable or a @map can be assigned to")
		}
		target = nil
	}
	p.next()
	value := p.expression()
	return &Assign{p.from(start), op, target, value}
}

func (p *parser) let() Node {
	start := p.next().start
	let := &Let{Name: p.newVariable()}
	if p.accept(":") {
		if let.Type = p.typeName(); let.Type == nil {
			p.unexpected("a type")
		}
	}
	if p.accept("=") {
		let.Value = p.expression()
	}
	let.place = p.from(start)
	return let
}

func (p *parser) forLoop() Node {
	start := p.next().start
	parenthesised := p.accept("(")
	loop := &For{Name: p.newVariable()}
	p.expect(":")
	if loop.From = p.unary(); p.accept("..") {
		loop.To = p.unary()
	}
	if parenthesised {
		p.expect(")")
	}
	loop.place, loop.Body = p.from(start), p.block()
	return loop
}

// ifChain reads an if with all its "else if"s, which do not count as nesting.
func (p *parser) ifChain() Node {
	var first Node
	for links, next := 0, &first; ; links++ {
		p.limitChain(links)
		start := p.next().start
		link := &If{Condition: p.expression()}
		link.place, link.Then = p.from(start), p.block()
		*next, next = link, &link.Else
		if !p.accept("else") {
			return first
		} else if !p.is("if") {
			link.Else = p.block()
			return first
		}
	}
}
