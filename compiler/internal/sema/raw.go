package sema

import (
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// dynamicField reads a __data_loc or __rel_loc field.
func (c *checker) dynamicField(arg target.Arg, at diag.Span) value {
	start, length := c.dynamicExtent(arg, at)
	place := cPlace{address: c.word(OpAdd, at, c.word(OpContext, at), start)}
	read := &Node{Type: types.Text(DefaultString).OrNil(), At: at, Args: []*Node{place.address}}
	array, _ := btf.UnderlyingType(arg.Type).(*btf.Array)
	switch {
	case array == nil || types.ByteClassOf(array.Type) == types.NotBytes:
		return c.load(place, arg.Type, at)
	case types.ByteClassOf(array.Type) == types.Chars:
		read.Op = OpReadString
	default:
		read.Op, read.Args = OpReadBuffer, append(read.Args, length)
	}
	c.env.narrow(read, read.Type.NotNil()) // the record can always be read
	return c.add(read)
}

func (c *checker) dynamicExtent(arg target.Arg, at diag.Span) (start, length *Node) {
	const size = 4
	word := c.unit(cPlace{op: OpArgument, loc: target.Location{Offset: arg.Loc.Offset}}, 0, size, at)
	start = c.word(OpAnd, at, word, intNode(0xffff))
	if arg.Loc.Kind == target.RelLoc {
		start = c.word(OpAdd, at, start, intNode(arg.Loc.Offset+size))
	}
	return start, c.word(OpShiftRight, at, word, intNode(16))
}

// rawRecord is a tracepoint's record as bytes, up to the end of its last field.
func (c *checker) rawRecord(at diag.Span) value {
	fixed, room, end := int64(0), 0, intNode(0)
	for _, arg := range c.siteArgs() {
		size, _ := btf.Sizeof(arg.Type)
		if arg.Loc.Kind == target.DataLoc || arg.Loc.Kind == target.RelLoc {
			start, length := c.dynamicExtent(arg, at)
			size, room, end = 4, room+DefaultString, c.word(OpMax, at, end, c.word(OpAdd, at, start, length))
		}
		fixed = max(fixed, arg.Loc.Offset+int64(size))
	}
	read := c.apply(OpRawRecord, types.Text(min(int(fixed)+room, types.MaxString)), at, c.word(OpMax, at, end, intNode(fixed)))
	read.Int = int64(c.site.Attach.ID)
	return read
}

// perfRaw is the raw record of a PMU's sample. Only the kernel's own form of the
// context leads to it.
func (c *checker) perfRaw(at diag.Span) value {
	const sampleRaw = 1 << 10 // PERF_SAMPLE_RAW
	field := func(of term, path ...string) term {
		for _, name := range path {
			of.value = c.index(of, term{knownString(name), at}, at)
		}
		return of
	}
	context := c.apply(OpConvert, c.kernelPointer("struct bpf_perf_event_data_kern", at), at, c.word(OpContext, at))
	data := field(term{context, at}, "data")
	return c.choose(at, func(done *label) value {
		flag := c.word(OpAnd, at, c.node(field(data, "sample_flags")), intNode(sampleRaw))
		c.jumpIf(term{c.test(OpEqual, at, flag, intNode(0)), at}, true, done, single(knownString(""), at))
		fragment := field(data, "raw", "frag")
		read := c.apply(OpReadBuffer, types.Text(DefaultString).OrNil(), at, c.node(field(fragment, "data")), c.node(field(fragment, "size")))
		c.faultIf(term{read, at}, false, unreadable(at))
		return read
	})
}
