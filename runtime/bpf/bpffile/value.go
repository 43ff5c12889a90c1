package bpffile

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/capture"
	"gtr/dsl/diag"
	"gtr/runtime/internal/scan"
)

// A member is a typed part of a key, value or record: a field of a struct or union, a global
// variable, an element of an array, or the whole.
type member struct {
	name         string
	typ          btf.Type
	offset, bits int // offset is in bits; bits is a bitfield's width, and otherwise 0
}

// membersOf returns a type's members, with those of anonymous members in their place. It
// reports whether the type is of a kind that has members.
func membersOf(typ btf.Type) (members []member, has bool) {
	var declared []btf.Member
	switch typ := btf.UnderlyingType(typ).(type) {
	case *btf.Struct:
		declared = typ.Members
	case *btf.Union:
		declared = typ.Members
	case *btf.Datasec:
		for _, placed := range typ.Vars {
			if variable, ok := placed.Type.(*btf.Var); ok {
				declared = append(declared, btf.Member{Name: variable.Name, Type: variable.Type, Offset: btf.Bits(8 * placed.Offset)})
			}
		}
	default:
		return nil, false
	}
	for _, m := range declared {
		inner := []member{{m.Name, m.Type, 0, int(m.BitfieldSize)}}
		if m.Name == "" {
			inner, _ = membersOf(m.Type)
		}
		for _, one := range inner {
			one.offset += int(m.Offset)
			members = append(members, one)
		}
	}
	return members, true
}

// whole returns the member that covers an entire key or value. If the file gives no type, a
// size of 1, 2, 4 or 8 is taken for an unsigned integer, and any other for bytes.
func whole(typ btf.Type, size int) member {
	if _, isVoid := typ.(*btf.Void); typ != nil && !isVoid {
		return member{typ: typ}
	}
	if slices.Contains([]int{1, 2, 4, 8}, size) {
		return member{typ: &btf.Int{Size: uint32(size)}}
	}
	return member{typ: &btf.Array{Type: &btf.Int{Size: 1}, Nelems: uint32(size)}}
}

func (m member) size() int {
	size, _ := btf.Sizeof(m.typ)
	return size
}

func (m member) width() int {
	return cmp.Or(m.bits, 8*m.size())
}

// inner returns a member of m, with its offset counted from the same origin as m's.
func (m member) inner(part member) member {
	part.offset += m.offset
	return part
}

func (m member) element(array *btf.Array, i int) member {
	element := member{typ: array.Type}
	element.offset = m.offset + i*element.width()
	return element
}

// isBytes reports whether a type is shown as a string, which byte arrays and 128-bit integers
// are. isText is set for an array of char, which ends at its first zero.
func isBytes(typ btf.Type) (isBytes, isText bool) {
	switch typ := typ.(type) {
	case *btf.Int:
		return typ.Size > 8, false
	case *btf.Array:
		element, ok := btf.UnderlyingType(typ.Type).(*btf.Int)
		isBytes = ok && element.Size == 1 && element.Encoding != btf.Bool
		return isBytes, isBytes && element.Name == "char"
	}
	return false, false
}

func isSigned(typ btf.Type) bool {
	integer, isInt := typ.(*btf.Int)
	enum, isEnum := typ.(*btf.Enum)
	return isInt && integer.Encoding == btf.Signed || isEnum && enum.Signed
}

// decode returns the member's value, or nil if the member lies past the end of data.
func (m member) decode(data []byte) capture.Value {
	typ := btf.UnderlyingType(m.typ)
	if members, has := membersOf(typ); has {
		record := &capture.Table{}
		for _, part := range members {
			if value := m.inner(part).decode(data); value != nil {
				record.Add(capture.String(part.name), value)
			}
		}
		return record
	}
	if is, isText := isBytes(typ); is && m.bits == 0 {
		return m.decodeBytes(data, isText)
	}
	if m.offset+m.width() > 8*len(data) {
		return nil
	}
	if array, isArray := typ.(*btf.Array); isArray {
		list := &capture.Table{Length: int64(array.Nelems)}
		for i := range int(array.Nelems) {
			list.Add(capture.Int(i+1), m.element(array, i).decode(data))
		}
		return list
	}
	return m.decodeWord(typ, data)
}

// decodeBytes returns a string. An array that has no length, or that is cut off, runs to the
// end of data.
func (m member) decodeBytes(data []byte, isText bool) capture.Value {
	data = data[min(m.offset/8, len(data)):]
	if size := m.size(); size > 0 {
		data = data[:min(size, len(data))]
	}
	if isText {
		data, _, _ = bytes.Cut(data, []byte{0})
	}
	return capture.String(data)
}

func (m member) decodeWord(typ btf.Type, data []byte) capture.Value {
	var word uint64
	width := min(m.width(), 64)
	for i := range width {
		word |= uint64(data[(m.offset+i)/8]>>((m.offset+i)%8)&1) << i
	}
	switch typ := typ.(type) {
	case *btf.Pointer:
		return capture.Pointer(word)
	case *btf.Float:
		if typ.Size == 4 {
			return capture.Float(math.Float32frombits(uint32(word)))
		}
		return capture.Float(math.Float64frombits(word))
	case *btf.Int:
		if typ.Encoding == btf.Bool {
			return capture.Bool(word != 0)
		}
	}
	if isSigned(typ) {
		return capture.Int(scan.SignExtend(word, uint64(width)))
	}
	return capture.Int(word)
}

// encode writes a value into data. Members that a table leaves out are not changed.
func (m member) encode(data []byte, value capture.Value) error {
	typ := btf.UnderlyingType(m.typ)
	members, hasMembers := membersOf(typ)
	array, isArray := typ.(*btf.Array)
	table, isTable := value.(*capture.Table)
	switch is, _ := isBytes(typ); {
	case m.offset+m.width() > 8*len(data):
		return fmt.Errorf("%s does not fit the map", m.describe())
	case is && m.bits == 0:
		text, isString := value.(capture.String)
		if !isString || len(text) > m.size() {
			return m.wrong(fmt.Sprintf("a string of at most %d bytes", m.size()), value)
		}
		room := data[m.offset/8:][:m.size()]
		clear(room[copy(room, text):])
		return nil
	case !hasMembers && !isArray:
		return m.encodeWord(typ, data, value)
	case !isTable:
		return m.wrong("a table", value)
	}
	for _, entry := range table.Entries {
		part, err := m.part(members, array, entry.Key)
		if err == nil {
			err = part.encode(data, entry.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// part returns the element of an array, or else the member, that a key names.
func (m member) part(members []member, array *btf.Array, key capture.Value) (member, error) {
	if array != nil {
		if i, isInt := key.(capture.Int); isInt && i >= 1 && i <= capture.Int(array.Nelems) {
			return m.element(array, int(i)-1), nil
		}
		return member{}, fmt.Errorf("%s is a list of %d", m.describe(), array.Nelems)
	}
	var names []string
	for _, part := range members {
		if key == capture.String(part.name) {
			return m.inner(part), nil
		}
		names = append(names, part.name)
	}
	return member{}, fmt.Errorf("%s has only the fields %s", m.describe(), diag.List(names, "and"))
}

func (m member) encodeWord(typ btf.Type, data []byte, value capture.Value) error {
	var word int64
	width := min(m.width(), 64)
	switch value := value.(type) {
	case capture.Int:
		word = int64(value)
	case capture.Pointer:
		word = int64(value)
	case capture.Bool:
		if value {
			word = 1
		}
	default:
		return m.wrong("an integer", value)
	}
	rest := word >> width
	if isSigned(typ) {
		rest = word>>(width-1) ^ word>>63
	}
	if _, isFloat := typ.(*btf.Float); isFloat || width < 64 && rest != 0 {
		return fmt.Errorf("%s cannot hold %d", m.describe(), word)
	}
	for i := range width {
		at, bit := &data[(m.offset+i)/8], (m.offset+i)%8
		*at = *at&^(1<<bit) | byte(word>>i&1)<<bit
	}
	return nil
}

func (m member) describe() string {
	if m.name == "" {
		return strings.TrimSpace("the type " + m.typ.TypeName())
	}
	return "the field " + m.name
}

func (m member) wrong(wanted string, got capture.Value) error {
	return fmt.Errorf("%s takes %s, not %s", m.describe(), wanted, capture.Describe(got))
}

// Decode returns data as a value of a type. With no type it is a string.
func Decode(typ btf.Type, data []byte) capture.Value {
	if typ == nil {
		return capture.String(data)
	}
	return member{typ: typ}.decode(data)
}
