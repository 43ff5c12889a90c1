package cdef

import (
	"math"
	"math/bits"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// tagged parses a struct, union or enum, and reports whether it has a body.
func (p *parser) tagged() (typ btf.Type, defines bool) {
	keyword, name := p.next(), token{}
	var attrs attributes
	for p.attribute(&attrs) {
	}
	if p.peek().text != "{" {
		name = p.name()
	}
	spelling := keyword.text + " " + name.text
	if p.peek().text != "{" {
		return p.mention(keyword.text, name), false
	}
	if p.onlyEvaluates {
		fail(keyword.at, "", "a type cannot be defined here")
	}
	if name.text != "" {
		p.claim(spelling, name.at)
	}
	if p.next(); keyword.text == "enum" {
		typ = p.enumBody(name.text, attrs)
	} else {
		typ = p.compoundBody(keyword, name.text, attrs)
	}
	if earlier, isTag := p.mentioned[spelling].(*btf.TypeTag); isTag {
		earlier.Type = typ
	}
	if name.text != "" {
		p.tags[name.text], p.mentioned[spelling] = typ, typ
	}
	return typ, true
}

// mention returns the type of a tag that has no body here. Unless this text has defined it already,
// the lookup waits until the type's size is needed, since the text may yet define its own.
func (p *parser) mention(keyword string, name token) btf.Type {
	spelling := keyword + " " + name.text
	if keyword == "enum" { // BTF cannot declare one without its constants.
		return p.lookUp(spelling, name.at)
	}
	if p.mentioned[spelling] == nil {
		forward := &btf.Fwd{Name: name.text, Kind: btf.FwdStruct}
		if keyword == "union" {
			forward.Kind = btf.FwdUnion
		}
		p.mentioned[spelling] = &btf.TypeTag{Type: forward}
	}
	return p.mentioned[spelling]
}

// complete returns a type whose size must be known, with the definition in place of a forward
// declaration.
func (p *parser) complete(typ btf.Type, at diag.Span) btf.Type {
	forward, isForward := btf.UnderlyingType(typ).(*btf.Fwd)
	if !isForward {
		return typ
	}
	spelling := types.CName(forward)
	if _, isOpen := p.declaredAt[spelling]; isOpen {
		fail(at, "make the member a pointer", "%s cannot contain itself", spelling)
	}
	return p.lookUp(spelling, at)
}

func (p *parser) compoundBody(keyword token, name string, attrs attributes) btf.Type {
	var fields []field
	names := map[string]bool{}
	for p.peek().text != "}" {
		if p.atEnd() {
			fail(keyword.at, "", "this %s has no closing '}'", keyword.text)
		}
		for _, f := range p.fields() {
			checkNames(f, names)
			fields = append(fields, f)
		}
	}
	l := layout{isUnion: keyword.text == "union", pack: p.next().pack, unnamedBitsAlign: p.arch.Name == "arm64"}
	for p.attribute(&attrs) {
	}
	l.alignment = max(attrs.aligned, 1)
	for _, f := range fields {
		f.packed = f.packed || attrs.packed
		l.add(f, p.sizeOf(f.typ, f.name.at), p.alignmentOf(f.typ))
	}
	var typ btf.Type = &btf.Struct{Name: name, Size: l.size(), Members: l.members}
	if l.isUnion {
		typ = &btf.Union{Name: name, Size: l.size(), Members: l.members}
	}
	p.alignments[typ] = l.alignment
	return typ
}

// checkNames refuses a field that repeats one of some names, and adds its own to them.
func checkNames(f field, names map[string]bool) {
	members := []btf.Member{{Name: f.name.text}}
	if f.name.text == "" {
		members = types.Members(f.typ)
	}
	for _, m := range members {
		if names[m.Name] {
			fail(f.name.at, "", "there are two members named '%s'", m.Name)
		}
		names[m.Name] = true
	}
}

// fields parses one declaration inside a struct or union.
func (p *parser) fields() (fields []field) {
	if p.accept(";") || p.staticAssertion() {
		return nil
	}
	at, base := p.peek().at, p.specifiers()
	if p.accept(";") || base.defines && p.peek().text == "}" {
		if _, isEnum := base.typ.(*btf.Enum); isEnum || !base.defines || base.typ.TypeName() != "" {
			return nil
		}
		// gcc drops an attribute that stands before an anonymous member's keyword.
		return []field{{declarator: declarator{name: token{at: at}, typ: base.typ}}}
	}
	for more := true; more; more = p.accept(",") {
		f := field{declarator: p.declarator(base)}
		if f.typ = p.complete(f.typ, f.name.at); p.accept(":") {
			p.bitfield(&f)
		} else if f.name.text == "" {
			p.unexpected("a name")
		}
		fields = append(fields, f)
	}
	// gcc only warns if the last member lacks its semicolon.
	if p.peek().text != "}" {
		p.expect(";")
	}
	return fields
}

func (p *parser) bitfield(f *field) {
	at := p.peek().at
	f.isBitfield, f.width = true, p.expression().value
	for p.attribute(&f.attributes) {
	}
	scalar, isScalar := types.ScalarOf(f.typ)
	if _, isPointer := btf.UnderlyingType(f.typ).(*btf.Pointer); !isScalar || isPointer {
		fail(f.name.at, "", "a bitfield must be an integer of at most 64 bits, not %s", types.CName(f.typ))
	}
	widest := 8 * int64(scalar.Size)
	if scalar.Bool {
		widest = 1
	}
	if f.width < 0 || f.width > widest || f.width == 0 && f.name.text != "" {
		fail(at, "", "a bitfield of type %s has from 1 to %d bits", types.CName(f.typ), widest)
	}
}

func (p *parser) enumBody(name string, attrs attributes) btf.Type {
	enum, next := &btf.Enum{Name: name, Size: 4}, integer{}
	var values []integer
	for more := true; more && (values == nil || p.peek().text != "}"); more = p.accept(",") {
		constant := p.name()
		for p.attribute(new(attributes)) {
		}
		if p.accept("=") {
			next = narrowest(p.expression())
		}
		p.claim(constant.text, constant.at)
		p.enumerators[constant.text], p.constants = next, append(p.constants, Constant{constant.text, next.value})
		enum.Values, values = append(enum.Values, btf.EnumValue{Name: constant.text, Value: uint64(next.value)}), append(values, next)
		enum.Signed = enum.Signed || next.isNegative()
		next.long = next.long || next.value == math.MaxInt32 || next.value == math.MaxUint32
		next = narrowest(next.with(next.value + 1))
	}
	p.expect("}")
	for p.attribute(&attrs) {
	}
	if attrs.packed {
		enum.Size = 1
	}
	for _, n := range values {
		for enum.Size < 8 && bitsFor(n, enum.Signed) > 8*int(enum.Size) {
			enum.Size *= 2
		}
	}
	// From here on, a constant that does not fit an int has the enum's own type.
	for i, n := range values {
		p.enumerators[enum.Values[i].Name] = narrowest(integer{n.value, enum.Size == 8, !enum.Signed})
		p.enums[enum.Values[i].Name] = enum
	}
	return enum
}

func bitsFor(n integer, signed bool) int {
	switch {
	case n.isNegative():
		return bits.Len64(uint64(^n.value)) + 1
	case signed:
		return bits.Len64(uint64(n.value)) + 1
	}
	return bits.Len64(uint64(n.value))
}
