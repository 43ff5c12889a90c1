package sema

import (
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/builtin"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// dynamicField reads a __data_loc or __rel_loc field.
func (r *reader) dynamicField(arg target.Arg, at diag.Span) value {
	start, length := r.dynamicExtent(arg, at)
	place := cPlace{address: r.word(OpAdd, at, r.word(OpContext, at), start)}
	read := &Node{Type: types.Text(builtin.DefaultString).OrNil(), At: at, Args: []*Node{place.address}}
	array, _ := btf.UnderlyingType(arg.Type).(*btf.Array)
	switch {
	case array == nil || types.ByteClassOf(array.Type) == types.NotBytes:
		return r.load(place, arg.Type, at)
	case types.ByteClassOf(array.Type) == types.Chars:
		read.Op = OpReadString
	default:
		read.Op, read.Args = OpReadBuffer, append(read.Args, length)
	}
	r.env.narrow(read, read.Type.NotNil()) // the record can always be read
	return r.add(read)
}

func (r *reader) dynamicExtent(arg target.Arg, at diag.Span) (start, length *Node) {
	const size = 4
	word := r.readAligned(cPlace{op: OpArgument, loc: target.Location{Offset: arg.Loc.Offset}}, 0, size, at)
	start = r.word(OpAnd, at, word, intNode(0xffff))
	if arg.Loc.Kind == target.RelLoc {
		start = r.word(OpAdd, at, start, intNode(arg.Loc.Offset+size))
	}
	return start, r.word(OpShiftRight, at, word, intNode(16))
}

// rawRecord returns a tracepoint's record as a string, up to the end of its last field.
func (r *reader) rawRecord(at diag.Span) value {
	fixed, room, end := int64(0), 0, intNode(0)
	for _, arg := range r.site.siteArgs() {
		size, _ := btf.Sizeof(arg.Type)
		if arg.Loc.Kind == target.DataLoc || arg.Loc.Kind == target.RelLoc {
			start, length := r.dynamicExtent(arg, at)
			size, room, end = 4, room+builtin.DefaultString, r.word(OpMax, at, end, r.word(OpAdd, at, start, length))
		}
		fixed = max(fixed, arg.Loc.Offset+int64(size))
	}
	read := r.apply(OpRawRecord, types.Text(min(int(fixed)+room, types.MaxString)), at, r.word(OpMax, at, end, intNode(fixed)))
	read.Int = int64(r.site.Attach.ID)
	return read
}

// perfRaw returns the raw data of a PMU's sample. It can be reached only through struct
// bpf_perf_event_data_kern, which is what the context really is.
func (r *reader) perfRaw(at diag.Span) value {
	const sampleRaw = 1 << 10 // PERF_SAMPLE_RAW
	field := func(of term, path ...string) term {
		for _, name := range path {
			r.requirePresent(of, "read through")
			of.value = r.dereference(of, term{knownString(name), at}, at)
		}
		return of
	}
	context := r.apply(OpConvert, r.site.kernelPointer("struct bpf_perf_event_data_kern", at), at, r.word(OpContext, at))
	data := field(term{context, at}, "data")
	return r.choose(at, func(done *label) value {
		flag := r.word(OpAnd, at, r.node(field(data, "sample_flags")), intNode(sampleRaw))
		r.jumpIf(term{r.test(OpEqual, at, flag, intNode(0)), at}, true, done, single(knownString(""), at))
		fragment := field(data, "raw", "frag")
		read := r.apply(OpReadBuffer, types.Text(builtin.DefaultString).OrNil(), at, r.node(field(fragment, "data")), r.node(field(fragment, "size")))
		r.faultIf(term{read, at}, false, unreadable(at))
		return read
	})
}
