package sink

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/internal/memo"
	"gtr/runtime/sink/recording"
	"gtr/runtime/sink/trace"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
)

// A flattener turns events into the records of the file formats, whose fields cannot nest.
type flattener struct {
	*locator
	layouts memo.Map[origin, *flatLayout]
	// types is keyed by name and Private, so that emits with equal fields share one type.
	types map[string]*trace.Type

	// These are reused from one record to the next.
	record trace.Record
	chain  chain
	text   []byte
}

type origin struct {
	schema *event.Schema
	site   *target.Site
}

// A flatLayout says which of a schema's fields make up a trace.Record.
type flatLayout struct {
	*trace.Type
	columns []column // one for each of the Type's Fields
	// stacks go into the record's call chain, and are not fields.
	stacks []*value.Plan
	// duration and end are nil except for a span.
	duration, end *value.Plan

	values []trace.Value // the latest record's
	taken  trace.Names
}

// A column is a field that is not a record.
type column struct {
	*value.Plan
	// within has the enclosing records that may be nil. If one is, so is the column.
	within []*value.Plan
	// isWord says that it is always an integer or a pointer, and so has no tag to check.
	isWord bool
}

func newFlattener(l *locator) *flattener {
	return &flattener{locator: l, types: map[string]*trace.Type{}}
}

func (f *flattener) newLayout(e *event.Event) *flatLayout {
	p, body := &flatLayout{taken: trace.Names{}}, e.Schema.Plan
	switch e.Schema.Kind {
	case object.SpanRecord:
		p.Type = &trace.Type{Kind: trace.Span, Name: cmp.Or(e.Site.Func, e.Site.Name)}
		p.duration, p.end = &body.Fields[0], &body.Fields[1]
		return p
	case object.SampleRecord:
		p.Type = &trace.Type{Kind: trace.Sample, Name: e.Site.Name, Timer: recording.IsTimer(e.Site.Name)}
		p.addSample(e.Schema)
	default:
		p.Type = &trace.Type{Kind: trace.Event, Name: e.Schema.Event.Name}
		p.add("", column{Plan: body})
	}
	p.Private = recording.Describe(e.Schema)
	identity := p.Name + string(p.Private)
	p.Type = cmp.Or(f.types[identity], p.Type)
	f.types[identity] = p.Type
	return p
}

func (p *flatLayout) addSample(schema *event.Schema) {
	for i := range schema.Plan.Fields {
		switch field := &schema.Plan.Fields[i]; {
		case field.Type.Kind == types.None:
		case field.Type.Kind == types.Stack:
			p.HasStack, p.stacks = true, append(p.stacks, field)
		case field == schema.SampleFields.Container:
			p.add(field.Key.Name, column{Plan: field})
		case field == schema.SampleFields.Args, field == schema.SampleFields.Data:
			p.add("", column{Plan: field})
		}
	}
}

// add adds a field for a value, or for each value in a record: a.b becomes a_b.
func (p *flatLayout) add(name string, c column) {
	t := c.Type
	if t.Kind == types.Record {
		if !t.Is(types.Record) {
			c.within = append(slices.Clip(c.within), c.Plan)
		}
		for i, field := range t.Fields {
			p.add(joinName(name, field.Key), column{Plan: &c.Fields[i], within: c.within})
		}
		return
	}
	if t.Kind == types.Stack && p.stacks == nil {
		p.HasStack, p.stacks = true, []*value.Plan{c.Plan}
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

// flatten returns a record that is valid until the next call.
func (f *flattener) flatten(e *event.Event) *trace.Record {
	p, r, body := f.layouts.Get(origin{e.Schema, e.Site}), &f.record, e.Body()
	if p == nil {
		p = f.newLayout(e)
		f.layouts.Set(origin{e.Schema, e.Site}, p)
	}
	sample := &e.Schema.SampleFields
	r.Type, r.Site, r.Values, r.IP = p.Type, e.Site.Name, p.values, nil
	r.Time, r.CPU, r.PID, r.TID = e.Time(), e.CPU(), e.PID(), e.TID()
	if p.end != nil {
		r.Time = e.Word(p.end)
	}
	r.Duration, r.Addr, r.Period = e.Word(p.duration), uint64(e.Word(sample.Addr)), uint64(e.Word(sample.Period))
	if comm := e.Comm(); string(comm) != r.Comm {
		r.Comm = string(comm)
	}
	if symbol := e.Word(sample.Symbol); symbol != 0 {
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
		f.text = f.codec.AppendText(f.text, c.Plan, body)
	default:
		// If the call chain has room for this stack, the field stays empty.
		if words, _ := d.Buffer(); !f.chain.add(f.stack(words)) {
			f.text = append(f.text, foldedText(f.stack(words))...)
		}
	}
	return trace.Value{Data: f.text[start:]}
}
