package cdef

import (
	"errors"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A parser reads tokens whose macros have been expanded, and adds what they declare to its Scope.
type parser struct {
	*Scope
	cursor
	depth nesting
	// onlyEvaluates says that the Scope is in use elsewhere, and must not change.
	onlyEvaluates bool
	// unevaluated says that the current operand's value does not matter.
	unevaluated bool

	// declaredAt has the names that this text has defined, with their keyword if they are tags.
	declaredAt map[string]diag.Span
	// mentioned has the structs and unions that this text has named. One that is not yet defined is
	// a TypeTag around a forward declaration, whose place the definition will take.
	mentioned map[string]btf.Type
	constants []Constant
}

func newParser(s *Scope, tokens []token, within diag.Span) *parser {
	return &parser{Scope: s, cursor: newCursor(tokens, within), declaredAt: map[string]diag.Span{}, mentioned: map[string]btf.Type{}}
}

// claim refuses a name that this text has defined before.
func (p *parser) claim(name string, at diag.Span) {
	if earlier, taken := p.declaredAt[name]; taken {
		panic(failure{diag.Errorf(at, "'%s' is defined twice", name).WithNote(earlier, "the first definition is here")})
	}
	p.declaredAt[name] = at
}

// declaration parses one declaration at the top level.
func (p *parser) declaration() {
	if p.accept(";") || p.staticAssertion() {
		return
	}
	base := p.specifiers()
	// bpftrace lets a struct's definition end without a semicolon.
	if base.defines && !base.isTypedef && isKeyword(p.peek().text) {
		return
	}
	for more := !p.atEnd() && p.peek().text != ";"; more; more = p.accept(",") {
		d := p.namedDeclarator(base)
		switch _, isFunction := d.typ.(*btf.FuncProto); {
		case base.isTypedef:
			p.defineTypedef(d)
		case isFunction && p.peek().text == "{":
			p.enclosed("{", "}")
			return
		case p.accept("="):
			p.until(";", ",")
		}
	}
	if !p.atEnd() {
		p.expect(";")
	}
}

func (p *parser) staticAssertion() bool {
	word := p.peek()
	if !p.accept("_Static_assert") && !p.accept("static_assert") {
		return false
	}
	p.expect("(")
	if p.expression().value == 0 {
		fail(word.at, "", "this assertion does not hold")
	}
	p.until(")")
	p.next()
	p.expect(";")
	return true
}

func (p *parser) defineTypedef(d declarator) {
	// C lets a typedef be repeated.
	if earlier := p.typedefs[d.name.text]; earlier == nil || !types.SameC(earlier, d.typ) {
		p.claim(d.name.text, d.name.at)
	}
	typedef := &btf.Typedef{Name: d.name.text, Type: d.typ}
	checkDerivations(typedef, d.name.at)
	if p.typedefs[d.name.text] = typedef; d.aligned > 0 {
		p.alignments[typedef] = d.aligned
	}
}

// specifiers are what a declaration says before its first declarator.
type specifiers struct {
	typ btf.Type
	attributes
	isTypedef bool
	// defines says that they include the body of a struct, union or enum.
	defines bool
}

func isBasic(word string) bool {
	return slices.Contains([]string{"void", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "_Bool", "__int128"}, word)
}

func isTag(word string) bool { return word == "struct" || word == "union" || word == "enum" }

// isIgnored reports whether a keyword makes no difference to a layout.
func isIgnored(word string) bool {
	return slices.Contains([]string{
		"const", "volatile", "restrict", "_Atomic", "static", "extern", "inline", "register", "_Thread_local", "__thread", "_Noreturn",
		"__const", "__volatile__", "__restrict", "__restrict__", "__inline", "__inline__",
	}, word)
}

func isKeyword(word string) bool {
	return isBasic(word) || isTag(word) || isIgnored(word) || word == "typedef"
}

func (p *parser) specifiers() (s specifiers) {
	first := p.peek()
	defer p.depth.enter(first.at)()
	var words []string
	for {
		switch t := p.peek(); {
		case p.attribute(&s.attributes):
		case p.accept("typedef"):
			s.isTypedef = true
		case isIgnored(t.text):
			p.next()
		case s.typ != nil:
			return s
		case isBasic(t.text):
			words = append(words, p.next().text)
		case words != nil:
			s.typ = p.basicType(words, first.at)
		case isTag(t.text):
			if s.typ, s.defines = p.tagged(); s.defines && !s.isTypedef && isKeyword(p.peek().text) && !isIgnored(p.peek().text) {
				return s
			}
		case t.isName():
			s.typ = p.typedefNamed(p.next())
		default:
			p.unexpected("a type")
		}
	}
}

// char returns plain char, which is signed on x86-64 and unsigned on arm64.
func (p *parser) char() btf.Type {
	if p.arch.Name == "amd64" {
		return &btf.Int{Name: "char", Size: 1, Encoding: btf.Signed}
	}
	return &btf.Int{Name: "char", Size: 1}
}

func (p *parser) basicType(words []string, at diag.Span) btf.Type {
	spelling := strings.Join(words, " ")
	switch spelling {
	case "char":
		return p.char()
	case "long double", "double long":
		return &btf.Float{Name: "long double", Size: 16}
	}
	typ, err := target.ParseType(nil, spelling)
	if err != nil {
		fail(at, "", "'%s' is not a type", spelling)
	}
	return typ
}

// startsType reports whether a token is the first of a type's name.
func (p *parser) startsType(t token) bool {
	if _, isConstant := p.enumerators[t.text]; isConstant || !t.isName() {
		return false
	}
	if _, err := target.ParseType(nil, t.text); err == nil || isKeyword(t.text) {
		return true
	}
	candidates, _ := p.Over(p.outer).Named(t.text) // Types that cannot be read have no typedefs.
	return slices.ContainsFunc(candidates, func(typ btf.Type) bool {
		_, isTypedef := typ.(*btf.Typedef)
		return isTypedef
	})
}

func (p *parser) typedefNamed(name token) btf.Type {
	if typ := p.typedefs[name.text]; typ != nil {
		return typ
	}
	return p.lookUp(name.text, name.at)
}

// lookUp finds a type among those that are declared, and then among the outer ones.
func (p *parser) lookUp(name string, at diag.Span) btf.Type {
	typ, err := target.ParseType(p.Over(p.outer), name)
	if problem, ok := errors.AsType[*diag.Error](err); ok {
		if problem.At = at; problem.Hint == "" {
			problem.Hint = "gtr takes no types from headers; declare it before it is used"
		}
	}
	if err != nil {
		panic(failure{err})
	}
	return typ
}

// A declarator is one name of a declaration, with its whole type.
type declarator struct {
	name token // has no text if the declarator is abstract
	typ  btf.Type
	attributes
}

func (p *parser) namedDeclarator(base specifiers) declarator {
	d := p.declarator(base)
	if d.name.text == "" {
		p.unexpected("a name")
	}
	return d
}

func (p *parser) declarator(base specifiers) declarator {
	d := declarator{name: token{at: p.peek().at}, typ: base.typ, attributes: base.attributes}
	for _, derive := range p.derivations(&d) {
		d.typ = derive(d.typ)
		checkDerivations(d.typ, d.name.at)
	}
	for p.attribute(&d.attributes) {
	}
	return d
}

// A derivation makes a pointer, an array or a function from another type.
type derivation func(btf.Type) btf.Type

// derivations parses a declarator, and returns the steps that lead from the specifiers' type to its
// own. In C those read from the outside in: pointers, then suffixes from the right, and last what is
// in parentheses.
func (p *parser) derivations(d *declarator) []derivation {
	defer p.depth.enter(p.peek().at)()
	var pointers, inner, suffixes []derivation
	for p.accept("*") {
		pointers = append(pointers, func(t btf.Type) btf.Type { return &btf.Pointer{Target: t} })
		for p.attribute(&d.attributes) || isIgnored(p.peek().text) && p.accept(p.peek().text) {
		}
	}
	switch t, after := p.peek(), p.ahead(1); {
	case t.isName() && !isKeyword(t.text):
		d.name = p.next()
	case t.text == "(" && (after.text == "*" || after.text == "(" || after.isName() && !p.startsType(after)):
		p.next()
		inner = p.derivations(d)
		p.expect(")")
	}
	for p.peek().text == "[" || p.peek().text == "(" {
		if p.peek().text == "[" {
			suffixes = append(suffixes, p.array())
			continue
		}
		// Probes never call a function, so its parameters need not be known, nor even their types.
		p.enclosed("(", ")")
		suffixes = append(suffixes, func(t btf.Type) btf.Type { return &btf.FuncProto{Return: t} })
	}
	slices.Reverse(suffixes)
	return slices.Concat(pointers, suffixes, inner)
}

func (p *parser) array() derivation {
	at, length := p.next().at, integer{}
	if p.peek().text != "]" {
		length = p.expression()
	}
	if p.expect("]"); length.isNegative() {
		fail(at, "", "an array cannot have %d elements", length.value)
	}
	return func(element btf.Type) btf.Type {
		element = p.complete(element, at)
		if uint64(length.value) > MaxSize || length.value*p.sizeOf(element, at) > MaxSize {
			failTooLarge(at)
		}
		return target.ArrayOf(element, uint32(length.value))
	}
}

func (p *parser) parenthesisedType() btf.Type {
	p.expect("(")
	d := p.declarator(p.specifiers())
	if d.name.text != "" {
		fail(d.name.at, "", "expected ')', not %s", d.name)
	}
	p.expect(")")
	return d.typ
}

func checkDerivations(t btf.Type, at diag.Span) {
	for range MaxDerivations + 1 {
		switch derived := t.(type) {
		case *btf.Typedef:
			t = derived.Type
		case *btf.Pointer:
			t = derived.Target
		case *btf.Array:
			t = derived.Type
		case *btf.FuncProto:
			t = derived.Return
		default:
			return
		}
	}
	fail(at, "", "this type is made of more than %d typedefs, pointers and arrays", MaxDerivations)
}

// attributes are those of gcc's attributes that change a layout.
type attributes struct {
	packed  bool
	aligned int64 // in bytes, or 0
}

// attribute parses one __attribute__ or _Alignas, and reports whether there was one.
func (p *parser) attribute(to *attributes) bool {
	switch p.peek().text {
	case "_Alignas", "alignas":
		if word := p.next(); p.startsType(p.ahead(1)) {
			to.aligned = max(to.aligned, p.alignmentOf(p.typeAfter(word)))
		} else {
			to.aligned = max(to.aligned, p.alignment())
		}
	case "__attribute__", "__attribute":
		p.next()
		p.expect("(")
		p.expect("(")
		for more := p.peek().text != ")"; more; more = p.accept(",") {
			p.oneAttribute(to)
		}
		p.expect(")")
		p.expect(")")
	default:
		return false
	}
	return true
}

func (p *parser) oneAttribute(to *attributes) {
	const largestAlignment = 16
	name := p.name()
	switch word, hasArguments := strings.Trim(name.text, "_"), p.peek().text == "("; {
	case word == "packed":
		to.packed = true
	case word == "aligned" && hasArguments:
		to.aligned = max(to.aligned, p.alignment())
	case word == "aligned":
		to.aligned = max(to.aligned, largestAlignment)
	case slices.Contains([]string{"mode", "vector_size", "ms_struct", "scalar_storage_order"}, word):
		fail(name.at, "declare an integer or an array of the same size", "the attribute %s changes the layout in a way that cdef does not know", name)
	case hasArguments:
		p.enclosed("(", ")")
	}
}

func (p *parser) alignment() int64 {
	at, n := p.expect("(").at, p.expression().value
	if p.expect(")"); n < 0 || n > MaxSize || n&(n-1) != 0 {
		fail(at, "", "an alignment must be a power of two, up to %d MiB", MaxSize>>20)
	}
	return n
}
