package sysdecode

import (
	"slices"

	"gtr/compiler/target"
)

// A kind says how to show a value, which is in a register or in memory.
type kind struct {
	size int
	// show gets at least size bytes. If it writes nothing, an argument is left out.
	show func(w *writer, b string)
	// read plans the reading of what the value refers to. It is nil if there is nothing.
	read func(p *planner, at place)
	// fields are those of a struct.
	fields []field
}

func scalar(size int, show func(*writer, uint64)) kind {
	return kind{size: size, show: func(w *writer, b string) { show(w, integer(b, size)) }}
}

func signExtend(v uint64, size int) int64 { return int64(v<<(64-8*size)) >> (64 - 8*size) }

func signed(size int) kind {
	return scalar(size, func(w *writer, v uint64) { w.decimal(signExtend(v, size)) })
}

func unsigned(size int) kind { return scalar(size, (*writer).unsigned) }
func hex(size int) kind      { return scalar(size, (*writer).hex) }
func octal(size int) kind    { return scalar(size, (*writer).octal) }

// ignored is the kind of an argument that the call does not use.
func ignored() kind { return kind{show: func(*writer, string) {}} }

func (a *abi) address() kind { return scalar(a.word, (*writer).address) }

// named is the kind of an int whose values or bits have the names in a group.
func (a *abi) named(group string) kind { return a.namedOfSize(group, 4) }

func (a *abi) namedOfSize(group string, size int) kind {
	g := a.group(group)
	if g == nil {
		panic("there is no group " + group)
	}
	return scalar(size, g.show)
}

// id is the kind of a user's or a group's id, for which all ones mean none.
func id(size int) kind {
	return scalar(size, func(w *writer, v uint64) {
		if signExtend(v, size) == -1 {
			w.text("-1")
		} else {
			w.unsigned(v)
		}
	})
}

// A choice is the kind that an argument has if another has one of some values.
type choice struct {
	names string
	kind  kind
}

// by returns a kind that depends on the bits mask of another parameter, whose values are those of a group.
func (a *abi) by(param string, mask uint32, group string, otherwise kind, choices ...choice) kind {
	values := make([][]uint32, len(choices))
	var all []uint32
	for i, c := range choices {
		values[i] = a.group(group).values(c.names)
		all = append(all, values[i]...)
	}
	show := func(w *writer, b string) {
		value, k := uint32(w.word(param))&mask, otherwise
		if i := slices.IndexFunc(values, func(some []uint32) bool { return slices.Contains(some, value) }); i >= 0 {
			k = choices[i].kind
		}
		k.show(w, b)
	}
	return kind{size: a.word, show: show, read: func(p *planner, at place) {
		r := p.call.param(param).register
		for i, c := range choices {
			p.when(r, mask, values[i], func() { p.read(c.kind, at) })
		}
		start, jumps := len(p.steps), []int(nil)
		for _, value := range all {
			jumps = append(jumps, p.jump(target.ReadJumpIfEqual, r, mask, value, 0))
		}
		if p.reads(start, func() { p.read(otherwise, at) }) {
			p.land(jumps...)
		}
	}}
}

// when returns a kind that shows nothing unless a condition holds.
func when(holds func(*writer) bool, k kind) kind {
	show := k.show
	k.show = func(w *writer, b string) {
		if holds(w) {
			show(w, b)
		}
	}
	return k
}

// ifParam returns a kind that is ignored unless another parameter passes a test.
func ifParam(param string, passes func(uint64) bool, k kind) kind {
	return when(func(w *writer) bool { return passes(w.word(param)) }, k)
}

// ifAny returns a kind that is ignored unless another parameter has one of the bits of mask.
func ifAny(param string, mask uint64, k kind) kind {
	return ifParam(param, func(v uint64) bool { return v&mask != 0 }, k)
}

// A field is a member of a struct.
type field struct {
	name   string
	offset int
	kind   kind
}

// record is the kind of a struct, of which it shows the fields in the given order. A field that shows nothing is left out.
func record(size int, fields ...field) kind {
	show := func(w *writer, b string) {
		w.text("{")
		first := len(w.out)
		for _, f := range fields {
			before := len(w.out)
			if before > first {
				w.text(", ")
			}
			w.text(f.name)
			w.text("=")
			start := len(w.out)
			w.record = b
			if f.kind.show(w, b[f.offset:]); len(w.out) == start {
				w.out = w.out[:before]
			}
		}
		w.text("}")
		w.hasContent = false
	}
	return kind{size: size, show: show, fields: fields, read: func(p *planner, at place) {
		for _, f := range fields {
			p.record = at
			p.read(f.kind, place{at.register, true, at.offset + f.offset})
		}
	}}
}

// abridged is like record for a large struct, of which only some fields are read and shown.
func abridged(fields ...field) kind {
	size := 0
	for _, f := range fields {
		size = max(size, f.offset+f.kind.size)
	}
	k := record(size, fields...)
	show := k.show
	k.show = func(w *writer, b string) {
		show(w, b)
		w.out = append(w.out[:len(w.out)-1], ", ...}"...)
	}
	return k
}

// inOrder returns fields of one kind that follow each other from an offset on.
func inOrder(offset int, k kind, names ...string) (fields []field) {
	for i, name := range names {
		fields = append(fields, field{name, offset + i*k.size, k})
	}
	return fields
}

// alike is the kind of a struct whose fields are all of one kind.
func alike(k kind, names ...string) kind {
	return record(len(names)*k.size, inOrder(0, k, names...)...)
}

// onlyIf returns the kind of a field that is left out unless the struct's bytes pass a test.
func onlyIf(passes func(record string) bool, k kind) kind {
	return when(func(w *writer) bool { return passes(w.record) }, k)
}

// hasBits returns a test of the 32 bits at an offset, for onlyIf.
func hasBits(offset int, mask uint64) func(string) bool {
	return func(record string) bool { return integer(record[offset:], 4)&mask != 0 }
}

// inlineArray is the kind of an array within a struct.
func inlineArray(item kind, count int) kind {
	return kind{size: count * item.size, show: func(w *writer, b string) { w.items(item, b, count) }}
}

// maxItems is how many items of an array are shown.
const maxItems = 32

// items shows an array of count items, as far as b holds them.
func (w *writer) items(item kind, b string, count int) {
	w.text("[")
	items := list{w: w, separator: ", "}
	for i := range count {
		if items.next(); i == maxItems || len(b) < item.size {
			w.text("...")
			break
		}
		item.show(w, b)
		b = b[item.size:]
	}
	w.text("]")
	w.hasContent = false
}
