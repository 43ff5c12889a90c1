package sysdecode

import (
	"encoding/binary"
	"math"
	"math/bits"

	"gtr/compiler/target"
)

// A pointee says how to read and show what a pointer points to.
type pointee struct {
	// show returns false, and writes nothing, if the memory was not read.
	show func(w *writer, address uint64) bool
	read func(p *planner, address register)
}

// in is the kind of a pointer to what the call reads. Within a struct it is the kind of any pointer, since that is
// then an input or an output along with the struct.
func (a *abi) in(to pointee) kind {
	k := scalar(a.word, func(w *writer, address uint64) {
		if address == 0 || !to.show(w, address) {
			w.address(address)
		}
	})
	k.read = func(p *planner, at place) { to.read(p, p.value(at, a.word)) }
	return k
}

// out is the kind of a pointer to what the call writes if it succeeds.
func (a *abi) out(to pointee) kind { return a.outIf((*writer).succeeded, to) }

func (a *abi) outIf(hasWritten func(*writer) bool, to pointee) kind {
	return a.in(pointee{
		show: func(w *writer, address uint64) bool {
			w.output = true
			return w.exit.exists() && hasWritten(w) && to.show(w, address)
		},
		read: func(p *planner, address register) {
			if p.Returned {
				to.read(p, address)
			}
		},
	})
}

// latest is the kind of a pointer to an input that the call adds to.
func (a *abi) latest(to pointee) kind {
	return a.in(pointee{read: to.read, show: func(w *writer, address uint64) bool {
		w.output = w.succeeded()
		return to.show(w, address)
	}})
}

// A length is the number of items or bytes behind a pointer.
type length struct {
	of func(*writer) uint64
	in func(*planner) register
}

func (l length) count(w *writer) int { return int(min(l.of(w), math.MaxInt32)) }

func fixed(n int) length {
	return length{func(*writer) uint64 { return uint64(n) }, func(p *planner) register { return p.sum(target.ZeroRegister, n) }}
}

// given is the length in a parameter.
func given(param string) length {
	return length{func(w *writer) uint64 { return w.word(param) }, func(p *planner) register { return p.call.param(param).register }}
}

// result is the length that the call returns.
func result() length {
	return length{func(w *writer) uint64 { return uint64(w.exit.result()) }, func(*planner) register { return target.ResultRegister }}
}

// resultUpTo is like result, for a call that may return more than a parameter has room for.
func resultUpTo(param string) length {
	return length{func(w *writer) uint64 { return min(uint64(w.exit.result()), w.word(param)) }, result().in}
}

// sibling is the length in another field of the same struct.
func sibling(offset, size int) length {
	return length{
		func(w *writer) uint64 { return integer(w.record[offset:], size) },
		func(p *planner) register {
			return p.value(place{p.record.register, true, p.record.offset + offset}, size)
		},
	}
}

// stored is the length in the int that a parameter points to. The call finds the buffer's size there, and leaves the
// size of the whole result, which may be greater.
func stored(param string) length {
	of := func(w *writer) uint64 {
		n := uint64(0)
		if after := w.exit.find(target.PieceOfMemory, w.word(param)); after != nil && len(after.bytes) >= 4 {
			n = integer(after.bytes, 4)
		}
		if before := w.entry.find(target.PieceOfMemory, w.word(param)); before != nil && len(before.bytes) >= 4 {
			n = min(n, integer(before.bytes, 4))
		}
		return n
	}
	return length{of, func(p *planner) register {
		return p.value(place{register: p.call.param(param).register, inMemory: true}, 4)
	}}
}

// one is a single struct.
func one(k kind) pointee {
	return pointee{
		show: func(w *writer, address uint64) bool {
			b, ok := w.memory(address, k.size)
			if ok {
				k.show(w, b)
			}
			return ok
		},
		read: func(p *planner, address register) {
			p.copyMemory(address, fixed(1).in(p), k.size, k.size)
			p.read(k, place{register: address, inMemory: true})
		},
	}
}

// boxed is a single integer, which is shown in brackets.
func boxed(k kind) pointee { return array(k, fixed(1)) }

// updated is like boxed, but also shows the value that the call has put in its place.
func updated(k kind) pointee {
	return pointee{read: boxed(k).read, show: func(w *writer, address uint64) bool {
		before, ok := w.memory(address, k.size)
		if !ok {
			return false
		}
		w.text("[")
		k.show(w, before)
		if w.output = true; w.succeeded() {
			if after, ok := w.memory(address, k.size); ok && after[:k.size] != before[:k.size] {
				w.text(" => ")
				k.show(w, after)
			}
		}
		w.text("]")
		return true
	}}
}

func array(item kind, n length) pointee { return arrayUpTo(item, n, maxItems) }

func arrayUpTo(item kind, n length, most int) pointee {
	return pointee{
		show: func(w *writer, address uint64) bool {
			count := n.count(w)
			b, ok := w.memory(address, min(count, 1)*item.size)
			if ok {
				w.items(item, b, count)
			}
			return ok
		},
		read: func(p *planner, address register) {
			count := n.in(p)
			p.copyMemory(address, count, item.size, most*item.size)
			p.each(item, address, count)
		},
	}
}

// block is at most most bytes, which show gets along with their whole number. If most is 0, it is the
// user's choice.
func block(n length, most int, show func(w *writer, b string, whole int)) pointee {
	return pointee{
		show: func(w *writer, address uint64) bool {
			whole := n.count(w)
			b, ok := w.memory(address, 0)
			if ok {
				show(w, b[:min(whole, len(b))], whole)
			}
			return ok
		},
		read: func(p *planner, address register) {
			limit := most
			if most == 0 {
				limit = p.Bytes
			}
			p.copyMemory(address, n.in(p), 1, limit)
		},
	}
}

// data is a buffer of which only the start is shown.
func data(n length) pointee { return block(n, 0, (*writer).data) }

func (w *writer) data(b string, whole int) {
	whole = min(whole, w.received)
	w.received -= whole
	w.content, w.hasContent = b[:min(len(b), whole)], true
	w.quoted(w.content, len(b) < whole)
}

// name is a buffer that is shown in full, such as the target of a symbolic link.
func name(n length) pointee { return block(n, 2000, (*writer).data) }

// random is like data, but shown in hexadecimal.
func random(n length) pointee {
	return block(n, 0, func(w *writer, b string, whole int) {
		const digits = "0123456789abcdef"
		w.text(`"`)
		for i := range len(b) {
			w.out = append(w.out, '\\', 'x', digits[b[i]>>4], digits[b[i]&15])
		}
		if w.text(`"`); len(b) < whole {
			w.text("...")
		}
	})
}

// received limits the data within a pointee to the number of bytes that the call returns.
func received(to pointee) pointee {
	return pointee{read: to.read, show: func(w *writer, address uint64) bool {
		w.received = result().count(w)
		return to.show(w, address)
	}}
}

// cString is a string that ends in a NUL.
func cString() pointee {
	return pointee{
		show: func(w *writer, address uint64) bool { return w.string(w.find(target.PieceOfString, address)) },
		read: func(p *planner, address register) { p.copyString(address, target.PieceOfString) },
	}
}

// string shows a piece that is a string, unless it is nil.
func (w *writer) string(p *piece) bool {
	if p == nil {
		return false
	}
	w.quoted(p.bytes, p.truncated)
	if w.content, w.hasContent = p.bytes, true; p.truncated {
		w.content += "..."
	}
	return true
}

// chars is the kind of a string in an array within a struct.
func chars(size int) kind {
	return kind{size: size, show: func(w *writer, b string) {
		w.quoted(withoutNUL(b[:size]), false)
	}}
}

// bits shows the numbers of the bits that are set among the first count of b.
func (w *writer) bits(b string, count int, show func(bit int)) {
	w.text("[")
	members := list{w: w, separator: " "}
	for i := range min(count, 8*len(b)) {
		if b[i/8]>>(i%8)&1 != 0 {
			members.next()
			show(i)
		}
	}
	if count > 8*len(b) {
		members.next()
		w.text("...")
	}
	w.text("]")
}

// set shows the first count bits of a word. If most are set, it shows those that are not, after a tilde.
func (w *writer) set(word uint64, count int, show func(bit int)) {
	if bits.OnesCount64(word) >= count*2/3 {
		w.text("~")
		word = ^word
	}
	w.bits(string(binary.LittleEndian.AppendUint64(nil, word)), count, show)
}

// cpus is a set of CPUs with a length in bytes.
func cpus(n length) pointee {
	return block(n, 1024, func(w *writer, b string, whole int) { w.bits(b, 8*whole, func(cpu int) { w.decimal(int64(cpu)) }) })
}
