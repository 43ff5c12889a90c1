package ast

import (
	"slices"
	"strings"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

type parser struct {
	scanner
	// isValue reports whether a name is one of the language's own, so that (name) is no cast.
	isValue func(name string) bool
	depth   int
	// inPredicate says that a slash before a brace ends the expression.
	inPredicate bool
}

// Parse reads a script. isValue tells the names of builtins from those of types. The error is a *diag.Error.
func Parse(file *diag.File, isValue func(name string) bool) (program *Program, err error) {
	defer Catch(&err)
	p, start := &parser{scanner: scanner{file: file}, isValue: isValue}, 0
	if strings.HasPrefix(file.Text, "#!") {
		start = len(file.Line(1))
	}
	p.moveTo(start)
	return p.program(), nil
}

// ParseExpression is Parse for a file that holds one expression.
func ParseExpression(file *diag.File, isValue func(name string) bool) (e Node, err error) {
	defer Catch(&err)
	p := &parser{scanner: scanner{file: file}, isValue: isValue}
	p.moveTo(0)
	if e = p.expression(); p.token.kind != endToken {
		p.unexpected("the end of the expression")
	}
	return e, nil
}

// Catch, when it is deferred, turns a panic with a *diag.Error into a result.
func Catch(err *error) {
	switch thrown := recover().(type) {
	case nil:
	case *diag.Error:
		*err = thrown
	default:
		panic(thrown)
	}
}

func (p *parser) is(texts ...string) bool { return slices.Contains(texts, p.token.text) }

func (p *parser) accept(text string) bool {
	found := p.is(text)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.unexpected("'" + text + "'")
	}
}

func (p *parser) take(kind tokenKind, wanted string) string {
	if p.token.kind != kind {
		p.unexpected(wanted)
	}
	return p.next().text
}

func (p *parser) unexpected(wanted string) {
	if p.token.kind == endToken {
		fail(p.span(p.previousEnd, p.previousEnd), "", "expected %s, but the script ends", wanted)
	} else if odd, is := diag.LookalikeAt(p.file.Text[p.token.start:]); is {
		fail(p.here(), odd.Hint(), "expected %s, not a %s", wanted, odd.Name)
	}
	fail(p.here(), "", "expected %s, not %q", wanted, p.token.text)
}

// peek returns the token after the current one.
func (p *parser) peek() token {
	defer p.rewind(p.mark())
	p.next()
	return p.token
}

// A position is what rewind restores.
type position struct {
	token               token
	previousEnd, tokens int
}

func (p *parser) mark() position { return position{p.token, p.previousEnd, p.tokens} }

func (p *parser) rewind(to position) {
	p.token, p.previousEnd, p.tokens = to.token, to.previousEnd, to.tokens
}

// nest counts a level, until the function that it returns is called.
func (p *parser) nest() (leave func()) {
	if p.depth++; p.depth > syntax.MaxNesting {
		fail(p.here(), "", "blocks and expressions are nested more than %d deep", syntax.MaxNesting)
	}
	return func() { p.depth-- }
}

func (p *parser) limitChain(links int) {
	if links > syntax.MaxChain {
		fail(p.here(), "", "the chain has more than %d links", syntax.MaxChain)
	}
}

func (p *parser) program() *Program {
	program := &Program{Header: p.claimComments()}
	for p.token.kind != endToken {
		switch {
		case p.accept(";"):
		case p.is("#", "struct", "union", "enum", "typedef"):
			program.C = append(program.C, p.cText())
		case p.is("config"):
			program.Config = append(program.Config, p.config()...)
		case p.is("import", "fn"):
			fail(p.here(), "a macro in the same file can take its place", "gtr does not translate bpftrace's '%s'", p.token.text)
		default:
			item := Statement{Notes: Notes{Before: p.claimComments()}}
			item.Node = p.item()
			item.After = p.claimTrailing()
			program.Items = append(program.Items, item)
		}
	}
	program.Closing = p.claimComments()
	return program
}

func (p *parser) item() Node {
	start := p.token.start
	switch {
	case p.accept("macro"):
		macro := &Macro{Name: p.take(wordToken, "the macro's name")}
		if p.accept("(") {
			p.list(")", func() {
				switch p.token.kind {
				case variableToken:
					macro.Params = append(macro.Params, p.newVariable())
				case wordToken, mapToken:
					macro.Params = append(macro.Params, p.next().text)
				default:
					p.unexpected("a parameter")
				}
			})
		}
		macro.place, macro.Body = p.from(start), p.block()
		return macro
	case p.accept("let"):
		declared := &MapDeclaration{Name: p.take(mapToken, "a map")}
		p.expect("=")
		declared.Kind = p.take(wordToken, "a kind of map")
		p.expect("(")
		declared.Size = p.expression()
		p.expect(")")
		declared.place = p.from(start)
		return declared
	}
	probe := &Probe{}
	for more := true; more; more = p.accept(",") && !p.is("{", "/") {
		probe.Points = append(probe.Points, p.attachPoint())
	}
	if probe.place = p.from(start); p.accept("/") {
		p.inPredicate = true
		probe.Predicate = p.expression()
		p.inPredicate = false
		p.expect("/")
	}
	probe.Body = p.block()
	return probe
}

// list reads items that commas separate, and the sign that closes them.
func (p *parser) list(closer string, item func()) {
	for !p.accept(closer) {
		if item(); !p.is(closer) && !p.accept(",") {
			p.unexpected("',' or '" + closer + "'")
		}
	}
}

// attachPoint reads up to white space, a comma, a brace or a predicate. A slash can be part of a
// path only between the first two colons, or in an attach point that ends in a path.
func (p *parser) attachPoint() diag.Span {
	text, start := p.file.Text, p.token.start
	end, colons, hasPath := start, 0, false
	for ; end < len(text) && !strings.ContainsRune(" \t\n,{};", rune(text[end])); end++ {
		if c := text[end]; c == '"' {
			end += p.stringLength(end) - 1
		} else if c == '/' && !hasPath {
			break
		} else if c == ':' {
			provider := text[start:end]
			colons++
			hasPath = colons == 1 && (strings.HasPrefix(provider, "u") || provider == "U" || provider == "*") ||
				colons > 1 && (strings.HasPrefix(provider, "it") || strings.HasPrefix(provider, "u") && p.continuesName(end))
		}
	}
	if end == start {
		p.unexpected("a probe")
	}
	p.moveTo(end)
	return p.span(start, end)
}

// continuesName reports whether the text from an offset up to the next white space or brace has one
// slash, as Go's net/http.Get does. A predicate has two.
func (p *parser) continuesName(offset int) bool {
	rest := p.file.Text[offset:min(offset+1024, len(p.file.Text))]
	name := rest[:strings.IndexAny(rest+" ", " \t\n{")]
	return !strings.HasSuffix(name, "/") && !strings.ContainsAny(name, "=<>!@$")
}

func (p *parser) config() (settings []Setting) {
	p.next()
	p.expect("=")
	p.expect("{")
	for !p.accept("}") {
		start, name := p.token.start, p.take(wordToken, "the name of a setting")
		p.expect("=")
		value := p.token.text
		if p.token.kind == stringToken {
			value = unquote(p.here())
		} else if p.token.kind != wordToken && p.token.kind != numberToken {
			p.unexpected("a value")
		}
		p.next()
		if settings = append(settings, Setting{p.from(start).At, name, value}); !p.is("}") {
			p.expect(";")
		}
	}
	return settings
}

// cText finds the end of a directive or a definition.
func (p *parser) cText() CText {
	c, text, start := CText{Notes: Notes{Before: p.claimComments()}}, p.file.Text, p.token.start
	if c.IsDirective = p.is("#"); c.IsDirective {
		end := start
		for ; end < len(text) && (text[end] != '\n' || text[end-1] == '\\'); end++ {
			// A comment may go on past the line.
			if strings.HasPrefix(text[end:], "/*") && !strings.Contains(text[start:end], `"`) {
				end += max(strings.Index(text[end:], "*/"), 0)
			}
		}
		c.At = p.span(start, end)
		p.moveTo(end)
		return c
	}
	needsSemicolon := p.is("typedef")
	for !p.is(";") {
		if !p.is("{") {
			p.skipC()
		} else if p.skipC(); !needsSemicolon {
			for p.accept("__attribute__") {
				p.skipC()
			}
			break
		}
	}
	c.At = p.from(start).At
	p.comments = slices.DeleteFunc(p.comments, func(inner comment) bool { return inner.start < c.At.End })
	return c
}

// skipC takes a token, and if that opens a bracket, all up to its end.
func (p *parser) skipC() {
	for depth := 0; ; {
		if p.token.kind == endToken {
			p.unexpected("the end of the C definition")
		} else if p.is("{", "(") {
			depth++
		} else if p.is("}", ")") {
			depth--
		}
		if p.next(); depth <= 0 {
			return
		}
	}
}
