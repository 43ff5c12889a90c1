package bpftrace

import (
	"fmt"
	"strconv"

	"github.com/cilium/ebpf/btf"

	"gtr/dsl/diag"
)

// maxBytes is the length of gtr's longest string.
const maxBytes = 4096

// A location is C data that has not been read. At least one of its two ways to the data is there.
type location struct {
	// chain is the data as gtr's fields and indexes name it, such as p.a.b, or "".
	chain    string
	mayFault bool
	// base is the pointer from which the data is offset bytes away. It is nil for a site's argument.
	base   *value
	offset int
}

// typed returns a pointer as gtr's pointer of the type to, whose element must have a name.
func (t *translator) typed(v value, to *valueType) value {
	if v.isTyped && v.element.name == to.element.name {
		return v
	}
	if !v.isTyped {
		v = t.plain(v)
	}
	cast := prefix(to, `cast("%s *", %s)`, t.cName(to.element), v.code)
	cast.isTyped, cast.mayFault, cast.at = true, v.mayFault, v.at
	return cast
}

// address returns that of a location as an integer.
func (t *translator) address(l *location) value {
	if l.offset == 0 {
		return t.plain(*l.base)
	}
	return infix(uint64Type, t.plain(*l.base), "+", number(l.offset))
}

// load returns the data of a type at a location. A struct or an array stays where it is.
func (t *translator) load(l *location, typ *valueType, at diag.Span) value {
	if !typ.isWord() && typ.kind != boolean {
		return value{valueType: typ, location: l, at: at}
	}
	v := prefix(typ, "%s", l.chain)
	if v.isTyped = typ.kind == pointer; l.chain == "" {
		v = prefix(typ, `cast("%s *", %s)[0]`, t.cName(choose(v.isTyped, uint64Type, typ)), t.address(l).code)
	}
	v.mayFault, v.at = l.mayFault, at
	return v
}

// pointee returns the location of what a pointer points to.
func (t *translator) pointee(p value) *location {
	l := &location{base: &p, mayFault: true}
	if p.element.kind == cStruct && p.isTyped {
		l.chain = p.code
	} else if p.element.kind == cStruct && t.cName(p.element) != "" {
		l.chain = t.typed(p, p.valueType).code
	}
	return l
}

func (t *translator) dereference(v value, at diag.Span) value {
	switch {
	case v.kind == arguments:
		return v
	case v.kind == integer:
		// bpftrace reads as many bytes as the integer has.
		return t.plain(t.load(&location{base: &v, mayFault: true}, intType(v.size, v.signed), at)).as(uint64Type)
	case v.kind != pointer || v.element.kind == void:
		fail(at, "%s cannot be dereferenced", v.valueType)
	}
	return t.load(t.pointee(v), t.complete(v.element, at), at)
}

func (t *translator) member(v value, name string, at diag.Span) value {
	for v.kind == pointer {
		v = t.dereference(v, at)
	}
	switch {
	case v.kind == arguments:
		return t.argumentNamed(name, at)
	case v.kind == record && v.fieldIndex(name) >= 0:
		return item(v, v.fieldIndex(name))
	case v.kind == tuple && hasDigitsOnly(name):
		i, _ := strconv.Atoi(name)
		return t.index(v, number(i), at)
	case v.hasFields():
		fail(at, "%s has no field %s", v.valueType, name)
	}
	m := t.findMember(v.valueType, name, at)
	typ, offset := fromBTF(m.Type), int(m.Offset.Bytes())
	if v.location == nil || m.BitfieldSize > 0 && v.location.chain == "" {
		if m.BitfieldSize > 0 {
			bits := call(intType(typ.size, false), "bt.bits", t.plain(v), number(int(m.Offset)), number(int(m.BitfieldSize)))
			return t.cast(bits, typ, at)
		}
		return unpacked(typ, v, number(offset))
	}
	l := *v.location
	if l.offset += offset; l.chain != "" {
		l.chain += dot(name)
	}
	if loaded := t.load(&l, typ, at); m.BitfieldSize == 0 || !typ.signed || int(m.BitfieldSize) == 8*typ.size {
		return loaded
	}
	// bpftrace never extends a bitfield by its sign.
	return infix(typ, t.plain(t.load(&l, typ, at)), "&", mask(int(m.BitfieldSize)))
}

func hasDigitsOnly(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

func (t *translator) index(v, index value, at diag.Span) value {
	limit := map[kind]int{tuple: len(v.fields), array: v.count, text: v.size}[v.kind]
	if index.isLiteral && v.kind != pointer && (limit > 0 || v.kind == tuple) && (!index.isNonNegative() || index.bits() >= int64(limit)) {
		fail(at, "%s has no element %s", v.valueType, index.number)
	}
	switch {
	case v.kind == tuple:
		return item(v, int(t.literal(index, "the index of a tuple").bits()))
	case v.kind == text && v.isLiteral && index.isLiteral:
		return number(int((v.text + "\x00")[index.bits()]))
	case v.kind == pointer:
		if v.element.kind == void {
			fail(at, "%s cannot be indexed", v.valueType)
		}
		return t.element(v, t.complete(v.element, at), index, at)
	case v.kind != array && v.kind != text:
		fail(at, "%s cannot be indexed", v.valueType)
	}
	element, l := choose(v.kind == text, intType(1, true), v.element), v.location
	switch {
	case l != nil && l.chain != "" && element.size > 1 && (index.isLiteral || l.base == nil):
		inner := *l
		inner.chain, inner.mayFault = l.chain+"["+index.code+"]", true
		if index.isLiteral {
			inner.offset += int(index.bits()) * element.size
		}
		return t.load(&inner, element, at)
	case l != nil && l.base != nil:
		return t.element(t.address(l).as(pointerTo(element)), element, index, at)
	case v.kind == text:
		return call(element, "bt.char", t.plain(v), index)
	}
	read := unpacked(element, t.plain(v), scaled(index, element.size))
	read.mayFault, read.at = !index.isLiteral, at
	return read
}

// element returns p[index].
func (t *translator) element(p value, typ *valueType, index value, at diag.Span) value {
	if index.isLiteral && !index.isTrue() {
		return t.load(t.pointee(p), typ, at)
	}
	moved := infix(pointerTo(typ), t.plain(p), "+", scaled(index, typ.size))
	moved.at = at
	return t.load(t.pointee(moved), typ, at)
}

// unpacked returns the data of a type at an offset in a string of bytes.
func unpacked(typ *valueType, bytes, offset value) value {
	switch {
	case typ.kind == boolean:
		return comparison(unpacked(intType(1, false), bytes, offset), "~=", number(0))
	case typ.isWord():
		return call(typ, "bt.field", bytes, textLiteral(packFormat(typ)), offset)
	}
	part := call(typ, "bt.field", bytes, textLiteral(fmt.Sprint("c", typ.size)), offset)
	return choose(typ.kind == text, call(typ, "bt.text", part), part)
}

// packFormat returns an integer's format for string.unpack.
func packFormat(typ *valueType) string { return fmt.Sprint(choose(typ.signed, "i", "I"), typ.size) }

// copy reads a struct or an array, which is at a location.
func (t *translator) copy(v value) value {
	l := v.location
	// gtr reads these two kinds of array as strings.
	if l.chain != "" && (v.kind == text || v.kind == array && v.size == v.count && v.size > 0 && v.element.kind == integer && !v.element.signed) {
		whole := prefix(v.valueType, "%s", l.chain)
		if whole.mayFault = l.mayFault; v.size == 0 {
			return infix(v.valueType, t.guarded(whole), "or", textLiteral(""))
		}
		return whole
	} else if v.kind == text {
		return t.readString(t.address(l), choose(v.size == 0, t.config.number("max_strlen"), v.size+1), v.at)
	}
	return t.bytes(v, v.valueType)
}

// bytes returns as many bytes as a type has, from a string, an array or a struct.
func (t *translator) bytes(v value, as *valueType) value {
	if as.size > maxBytes {
		refuse(v.at, fmt.Sprintf("a copy of more than %d bytes, as one of %s is", maxBytes, as))
	}
	switch l := v.location; {
	case v.isLiteral && v.kind == text:
		return bytesLiteral(as, (v.text + string(make([]byte, as.size)))[:as.size])
	case l != nil && l.base != nil:
		return t.located(v.at, call(as, "bt.copy", t.address(l), number(as.size)))
	case l != nil && v.kind == array && v.element.kind == integer && (v.element.size > 1 || v.element.signed):
		whole := bytesLiteral(as, "")
		for i := range v.count {
			part := call(as, "bt.bytes", t.plain(t.index(v, number(i), v.at)), number(v.element.size))
			whole = choose(i == 0, part, infix(as, whole, "..", part))
		}
		return whole
	case l != nil && v.kind == cStruct:
		refuse(v.at, "a copy of a struct that is passed by value")
	case v.kind != text && v.size == as.size:
		return t.plain(v).as(as)
	}
	return call(as, "bt.pad", t.plain(v), number(as.size))
}

// readString reads a C string into a buffer of a size.
func (t *translator) readString(address value, size int, at diag.Span, length ...value) value {
	read := call(textType(size), "str", append([]value{address, number(min(max(size-1, 1), maxBytes))}, length...)...)
	return infix(read.valueType, t.located(at, read), "or", textLiteral(""))
}

// isByteArray reports whether C data is an array of any kind of char.
func isByteArray(typ btf.Type) bool {
	a, is := btf.UnderlyingType(typ).(*btf.Array)
	return is && fromBTF(a.Type).size == 1
}
