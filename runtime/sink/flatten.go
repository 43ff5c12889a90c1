package sink

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/internal/memo"
	"gtr/runtime/session"
	"gtr/runtime/sink/recording"
	"gtr/runtime/sink/trace"
)

// A flattener turns the probes' records into those of the formats, whose fields
// do not nest.
type flattener struct {
	*locator
	plans memo.Map[origin, *plan]
	types map[string]*trace.Type // by name and Private, so that equal emits are one type

	record trace.Record
	chain  chain
	text   []byte
}

type origin struct {
	schema *object.Record
	site   *target.Site
}

// A plan says where in a schema's records the parts of a trace.Record are.
type plan struct {
	*trace.Type
	columns []column // one for each of the Fields
	stacks  []column // those that are no field
	// These are a sample's or a span's, and may be missing.
	comm, symbol, addr, period, duration recording.Part

	values []trace.Value // the latest record's
	size   int           // of the body
	taken  trace.Names
}

// A column is a part, within the records that may be absent.
type column struct {
	recording.Part
	within []recording.Part
	isWord bool // always an integer or a pointer, and so with no tag
}

func newFlattener(l *locator) *flattener {
	return &flattener{locator: l, types: map[string]*trace.Type{}}
}

func (f *flattener) newPlan(e *session.Event) *plan {
	p, body := &plan{size: e.Schema.Type.Size(), taken: trace.Names{}}, column{Part: recording.Part{Type: &e.Schema.Type}}
	switch e.Schema.Kind {
	case object.SpanRecord:
		p.Type, p.duration = &trace.Type{Kind: trace.Span, Name: cmp.Or(e.Site.Func, e.Site.Name)}, body.Field(0)
		return p
	case object.SampleRecord:
		p.Type = &trace.Type{Kind: trace.Sample, Name: e.Site.Name, Timer: recording.IsTimer(e.Site.Name)}
		p.addSample(body)
	default:
		p.Type = &trace.Type{Kind: trace.Event, Name: e.Schema.Event.Name}
		p.add("", body)
	}
	p.Private = recording.Describe(e.Schema)
	identity := p.Name + string(p.Private)
	p.Type = cmp.Or(f.types[identity], p.Type)
	f.types[identity] = p.Type
	return p
}

func (p *plan) addSample(body column) {
	named := map[string]*recording.Part{object.SampleComm: &p.comm, object.SampleSymbol: &p.symbol, object.SampleAddr: &p.addr, object.SamplePeriod: &p.period}
	for i, field := range body.Type.Fields {
		switch part, name := body.Field(i), field.Key.Name; {
		case field.Type.Kind == types.None:
		case named[name] != nil:
			*named[name] = part
		case field.Type.Kind == types.Stack:
			p.HasStack, p.stacks = true, append(p.stacks, column{Part: part})
		case name == object.SampleArgs || name == object.SampleData:
			p.add("", column{Part: part})
		}
	}
}

// add adds a field for a value, or for each value in a record: a.b becomes a_b.
func (p *plan) add(name string, c column) {
	t := c.Type
	if t.Kind == types.Record {
		if !t.Is(types.Record) {
			c.within = append(slices.Clip(c.within), c.Part)
		}
		for i, field := range t.Fields {
			p.add(joinName(name, field.Key), column{Part: c.Field(i), within: c.within})
		}
		return
	}
	if t.Kind == types.Stack && p.stacks == nil {
		p.HasStack, p.stacks = true, []column{c}
		return
	}
	field := trace.Field{Name: p.taken.Unique(trace.Identifier(name)), Holds: trace.Text, Optional: !t.Is(t.Kind) || c.within != nil}
	switch t.Kind {
	case types.None:
		field.Holds, field.Optional = trace.Boolean, t.Nil || c.within != nil
	case types.Int:
		field.Holds = trace.Integer
	case types.Pointer:
		field.Holds = trace.Pointer
	}
	c.isWord = !field.Optional && (t.Kind == types.Int || t.Kind == types.Pointer)
	p.Fields, p.columns, p.values = append(p.Fields, field), append(p.columns, c), append(p.values, trace.Value{})
}

func joinName(outer string, key types.Key) string {
	switch {
	case key.Index != 0 && outer == "":
		return "field" + strconv.Itoa(key.Index)
	case key.Index != 0:
		return outer + "_" + strconv.Itoa(key.Index)
	case outer == "":
		return key.Name
	}
	return outer + "_" + key.Name
}

func (c *column) tag(body []byte) types.Tag {
	for _, outer := range c.within {
		if outer.In(body).Tag() != types.TagPayload {
			return types.TagNil
		}
	}
	return c.In(body).Tag()
}

// flatten returns a record that is valid until the next.
func (f *flattener) flatten(e *session.Event) *trace.Record {
	p, r, body := f.plans.Get(origin{e.Schema, e.Site}), &f.record, e.Body()
	if p == nil {
		p = f.newPlan(e)
		f.plans.Set(origin{e.Schema, e.Site}, p)
	}
	word := func(part recording.Part) int64 {
		if part.Type == nil {
			return 0
		}
		return part.In(body).Word()
	}
	r.Type, r.Site, r.Values, r.IP = p.Type, e.Site.Name, p.values, nil
	r.Time, r.CPU, r.PID, r.TID = e.Time(), e.CPU(), e.PID(), e.TID()
	r.Duration, r.Addr, r.Period = word(p.duration), uint64(word(p.addr)), uint64(word(p.period))
	if comm := p.commIn(body); string(comm) != r.Comm {
		r.Comm = string(comm)
	}
	if symbol := word(p.symbol); symbol != 0 {
		r.IP = f.symbol(object.Frame(symbol))
	}
	f.chain.reset()
	for i := range p.stacks {
		words, _ := p.stacks[i].In(body).Buffer()
		f.chain.add(f.stack(words))
	}
	f.text = f.text[:0]
	for i := range p.columns {
		if c := &p.columns[i]; c.isWord {
			r.Values[i].Word = binary.LittleEndian.Uint64(body[c.Offset:])
		} else {
			r.Values[i] = f.value(c, body)
		}
	}
	r.Stack = f.chain.locations
	return r
}

func (p *plan) commIn(body []byte) (comm []byte) {
	if p.comm.Type != nil {
		comm, _ = p.comm.In(body).Buffer()
		return comm
	}
	comm, _, _ = bytes.Cut(body[p.size:min(p.size+object.CommSize, len(body))], []byte{0})
	return comm
}

func (f *flattener) value(c *column, body []byte) trace.Value {
	d, tag, start := c.In(body), c.tag(body), len(f.text)
	switch kind := c.Type.Kind; {
	case kind == types.None && tag != types.TagNil:
		return trace.Value{Word: uint64(tag)}
	case tag != types.TagPayload:
		return trace.Value{Instead: [...]trace.Instead{types.TagFalse: trace.False, types.TagTrue: trace.True, types.TagNil: trace.Nil}[tag]}
	case kind == types.Int || kind == types.Pointer:
		return trace.Value{Word: uint64(d.Word())}
	case kind != types.Stack:
		f.text = f.codec.AppendText(f.text, d)
	default: // the field is empty if the stack is in the call chain
		if words, _ := d.Buffer(); !f.chain.add(f.stack(words)) {
			f.text = append(f.text, foldedText(f.stack(words))...)
		}
	}
	return trace.Value{Data: f.text[start:]}
}
