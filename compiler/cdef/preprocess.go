package cdef

import (
	"maps"
	"slices"
	"strings"

	"gtr/compiler/target"
	"gtr/dsl/diag"
)

// A macro is what one #define says.
type macro struct {
	name token
	// params is nil for a macro that takes no arguments.
	params []string
	body   []token
}

// predefined returns the macros that headers test to learn the machine, and those with which the
// kernel's headers annotate declarations.
func predefined(arch *target.Arch) map[string]*macro {
	processor := map[string]string{"amd64": "__x86_64__", "arm64": "__aarch64__"}[arch.Name]
	s := &Scope{macros: map[string]*macro{}}
	newPreprocessor(s).run(scan(whole("predefined", `
		#define `+processor+` 1
		#define __linux__ 1
		#define __LP64__ 1
		#define __CHAR_BIT__ 8
		#define __SIZEOF_INT__ 4
		#define __SIZEOF_LONG__ 8
		#define __SIZEOF_POINTER__ 8
		#define __ORDER_LITTLE_ENDIAN__ 1234
		#define __ORDER_BIG_ENDIAN__ 4321
		#define __BYTE_ORDER__ __ORDER_LITTLE_ENDIAN__
		#define __LITTLE_ENDIAN_BITFIELD
		#define __packed __attribute__((packed))
		#define __aligned(n) __attribute__((aligned(n)))
		#define __signed__ signed
		#define __extension__
		#define __user
		#define __rcu
		#define __percpu
		#define __iomem
		#define __force
		#define __bitwise`)))
	return s.macros
}

// A preprocessor carries out the directives of one text, and expands its macros.
type preprocessor struct {
	*Scope
	defined    []*macro
	conditions []condition
	// packs is the stack of #pragma pack. Its last item is in force.
	packs []int64
	// output has the tokens for the parser.
	output []token
	// included has the headers from the table, and says whether the text itself names each. offered has the names of
	// their constants.
	included map[string]bool
	offered  []string

	expanding  map[*macro]bool
	depth      nesting
	tokensLeft int
}

// A condition is an #if that has not yet met its #endif.
type condition struct {
	at diag.Span
	// active says that the current branch is read, and settled that no later one will be.
	active, settled bool
}

func newPreprocessor(s *Scope) *preprocessor {
	return &preprocessor{Scope: s, packs: []int64{0}, included: map[string]bool{}, expanding: map[*macro]bool{}, tokensLeft: MaxTokens}
}

func (p *preprocessor) isActive() bool {
	return len(p.conditions) == 0 || p.conditions[len(p.conditions)-1].active
}

func (p *preprocessor) run(tokens []token) {
	open := len(p.conditions)
	isDirective := func(t token) bool { return t.startsLine && t.text == "#" }
	for len(tokens) > 0 {
		length := 1
		for length < len(tokens) && !isDirective(tokens[length]) && (!isDirective(tokens[0]) || !tokens[length].startsLine) {
			length++
		}
		if isDirective(tokens[0]) {
			p.directive(newCursor(tokens[1:length], tokens[0].at))
		} else if p.isActive() {
			for _, t := range p.expand(tokens[:length]) {
				t.pack = p.packs[len(p.packs)-1]
				p.output = append(p.output, t)
			}
		}
		tokens = tokens[length:]
	}
	if len(p.conditions) > open {
		fail(p.conditions[open].at, "", "this condition has no #endif")
	}
}

func (p *preprocessor) directive(line cursor) {
	switch word := line.next(); word.text {
	case "if", "ifdef", "ifndef":
		holds := p.isActive() && p.holds(word.text, line)
		p.conditions = append(p.conditions, condition{word.at, holds, holds || !p.isActive()})
	case "elif", "else", "endif":
		last := len(p.conditions) - 1
		if last < 0 {
			fail(word.at, "", "#%s has no #if before it", word.text)
		}
		if c := &p.conditions[last]; word.text == "endif" {
			p.conditions = p.conditions[:last]
		} else {
			c.active = !c.settled && (word.text == "else" || p.holds("if", line))
			c.settled = c.settled || c.active
		}
	default:
		if p.isActive() {
			p.command(word, line)
		}
	}
}

func (p *preprocessor) command(word token, line cursor) {
	switch word.text {
	case "define":
		p.define(line)
	case "undef":
		name := line.name().text
		delete(p.macros, name)
		if _, found := p.fromHeaders[name]; found {
			p.fromHeaders = maps.Clone(p.fromHeaders)
			delete(p.fromHeaders, name)
		}
	case "include":
		p.include(line)
	case "pragma":
		if line.accept("pack") {
			p.pack(newCursor(line.enclosed("(", ")"), word.at))
		}
	case "error":
		fail(word.at, "", "the declarations stop here with #error")
	case "warning", "line", "":
	default:
		fail(word.at, diag.DidYouMean(word.text, []string{"define", "include", "pragma", "ifdef", "ifndef", "endif"}), "unknown directive #%s", word.text)
	}
}

func (p *preprocessor) isDefined(name string) bool {
	constant, found := p.fromHeaders[name]
	return p.macros[name] != nil || found && !constant.isEnumerator
}

func (p *preprocessor) holds(directive string, line cursor) bool {
	if directive != "if" {
		return p.isDefined(line.name().text) == (directive == "ifdef")
	}
	var tokens []token
	tested := map[string]bool{}
	for !line.atEnd() {
		t := line.next()
		if t.text == "defined" {
			parenthesised := line.accept("(")
			name := line.name().text
			if t.text, tested[name] = "0", true; p.isDefined(name) {
				t.text = "1"
			}
			if parenthesised {
				line.expect(")")
			}
		}
		tokens = append(tokens, t)
	}
	tokens = p.expand(tokens)
	// In a condition, any name that is left counts as 0, and every number has 64 bits.
	for i, t := range tokens {
		if constant, found := p.fromHeaders[t.text]; found && !constant.isEnumerator {
			continue
		}
		if t.isName() && p.read != nil && !tested[t.text] && (len(p.included) > 0 || strings.HasPrefix(t.text, "__")) {
			fail(t.at, "define it before this line", "gtr does not know the value of %s", t.text)
		} else if t.isName() {
			tokens[i].text = "0L"
		} else if isDigit(t.text[0]) {
			tokens[i].text += "L"
		}
	}
	return p.evaluate(tokens, line.end).value != 0
}

func (p *preprocessor) define(line cursor) {
	m := &macro{name: line.name()}
	if line.peek().text == "(" && line.peek().at.Start == m.name.at.End {
		m.params = []string{}
		for _, t := range line.enclosed("(", ")") {
			if t.text != "," {
				m.params = append(m.params, t.text)
			}
		}
	}
	m.body = line.rest
	p.macros[m.name.text], p.defined = m, append(p.defined, m)
}

func (p *preprocessor) pack(args cursor) {
	switch {
	case args.atEnd():
		p.packs[len(p.packs)-1] = 0
		return
	case args.accept("pop"):
		p.packs = p.packs[:max(len(p.packs)-1, 1)]
		return
	case args.accept("push"):
		if p.packs = append(p.packs, p.packs[len(p.packs)-1]); !args.accept(",") {
			return
		}
	}
	limit := p.evaluate(args.rest, args.end).value
	if !slices.Contains([]int64{0, 1, 2, 4, 8, 16}, limit) {
		fail(args.peek().at, "", "#pragma pack takes 1, 2, 4, 8 or 16")
	}
	p.packs[len(p.packs)-1] = limit
}

// expand replaces the macros among some tokens. As in C, a macro is not replaced inside itself.
func (p *preprocessor) expand(tokens []token) (result []token) {
	for c := newCursor(tokens, diag.Span{}); !c.atEnd(); {
		t := c.next()
		m := p.macros[t.text]
		if m == nil || p.expanding[m] || m.params != nil && c.peek().text != "(" {
			result = append(result, t)
			continue
		}
		leave := p.depth.enter(t.at)
		body := p.substitute(m, t.at, &c)
		p.expanding[m] = true
		result = p.spend(result, t.at, p.expand(body)...)
		p.expanding[m] = false
		leave()
	}
	return result
}

// spend appends tokens that a macro has made, and counts them towards MaxTokens.
func (p *preprocessor) spend(to []token, at diag.Span, made ...token) []token {
	if p.tokensLeft -= max(len(made), 1); p.tokensLeft < 0 {
		panic(pastLimit{diag.Errorf(at, "the macros expand to more than %d tokens", MaxTokens)})
	}
	return append(to, made...)
}

// substitute returns a macro's body, with the arguments that c has next in place of its parameters.
func (p *preprocessor) substitute(m *macro, at diag.Span, c *cursor) (body []token) {
	args := map[string][]token{}
	if m.params != nil {
		c.expect("(")
		for i, param := range m.params {
			if i > 0 {
				c.expect(",")
			}
			args[param] = p.expand(p.spend(nil, at, c.until(")", ",")...))
		}
		c.expect(")")
	}
	for _, t := range m.body {
		if t.text == "#" || t.text == "##" || t.text == "__VA_ARGS__" {
			fail(at, "write out what it expands to", "the macro %s uses %s, which cdef does not have", m.name, t.text)
		}
		if arg, isParam := args[t.text]; isParam {
			body = p.spend(body, at, arg...)
		} else {
			body = p.spend(body, at, token{text: t.text, at: at})
		}
	}
	return body
}

// constants returns those of the text's macros that are integers. The others are no mistake, since
// a macro may stand for anything.
func (p *preprocessor) constants() (constants []Constant) {
	for _, m := range p.defined {
		if p.macros[m.name.text] != m || m.params != nil || len(m.body) == 0 {
			continue
		}
		p.unlessFails(func() {
			constants = append(constants, Constant{m.name.text, p.evaluate(p.expand([]token{m.name}), m.name.at).value})
		})
	}
	return constants
}

// unlessFails runs a function, and goes on if it finds a mistake in the text.
func (p *preprocessor) unlessFails(attempt func()) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			clear(p.expanding)
			p.depth = 0
		default:
			panic(r)
		}
	}()
	attempt()
}
