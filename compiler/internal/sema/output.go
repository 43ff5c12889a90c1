package sema

import (
	"fmt"

	"gtr/compiler/builtin"
	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/format"
)

// An emitter builds the code that sends records to the host: printed lines, events and samples.
type emitter struct {
	*builder
	memory *reader
}

func (em *emitter) send(record object.Record, fields *Node, holder ...*Node) {
	if em.probe.ByContainer {
		fields = em.addContainer(&record, fields)
	}
	checkSize(fields.Type, record.At)
	record.Type = fields.Type
	em.add(&Node{Op: OpEmit, At: record.At, Args: append([]*Node{fields}, holder...), Record: &record})
}

// A line is a format under construction, and the values for its verbs.
type line struct {
	format.Format
	fields []*Node
}

func (l *line) add(verb format.Verb, field *Node) {
	verb.Before, l.Tail = l.Tail, ""
	l.Verbs, l.fields = append(l.Verbs, verb), append(l.fields, field)
}

func (l *line) addValue(field *Node) { l.add(format.Verb{Letter: 's', Precision: -1}, field) }

// printable returns the run-time value that is sent to the host to print t.
func (em *emitter) printable(t term) *Node {
	if _, isFloat := constantOf[capture.Float](t.value); isFloat {
		t.value = em.asText(t)
	}
	return em.node(t)
}

// print implements Lua's print. If the number of values is known only at run time, it emits one
// kind of record for each possible number.
func (call *builtinCall) print() {
	terms, at, done := call.args.terms, call.at, call.newLabel()
	for n := range terms {
		if call.args.count == nil || call.written != nil && n < len(call.written.Args)-1 {
			continue
		}
		more := call.newLabel()
		call.path(func() {
			call.jumpIf(term{call.equal(term{call.args.count, at}, term{knownInt(int64(n)), at}, at), at}, false, more, list{})
			call.output.printLine(terms[:n], at)
			call.jump(done, list{})
		})
		call.place(more, at)
	}
	call.path(func() { call.output.printLine(terms, at) })
	call.place(done, at)
}

func (em *emitter) printLine(terms []term, at diag.Span) {
	var l line
	showsArgs := false
	for i, t := range terms {
		if i > 0 {
			l.Tail += "\t"
		}
		if t.value == (arguments{}) {
			em.showArgs(&l, t.at)
			showsArgs = true
		} else {
			l.addValue(em.printable(t))
		}
	}
	record := object.Record{Kind: object.PrintRecord, At: at}
	if showsArgs {
		l.Tail += "\n"
		record.Kind, record.Format = object.PrintfRecord, l.Format
	}
	em.send(record, positional(l.fields))
}

// showArgs writes "(int) fd = 1, (char *) buf = 0x1000".
func (em *emitter) showArgs(l *line, at diag.Span) {
	for i, arg := range em.memory.allArgs(at) {
		if i > 0 {
			l.Tail += ", "
		}
		l.Tail += fmt.Sprintf("(%s) %s = ", types.CName(arg.Type), arg.key)
		scalar, isScalar := types.ScalarOf(arg.Type)
		switch {
		case arg.Type == nil:
			l.add(format.Verb{Letter: 'x', Alternate: true, Precision: -1}, arg.node)
		case isScalar && !scalar.Signed && arg.node.Type.Kind == types.Int:
			l.add(format.Verb{Letter: 'u', Precision: -1}, arg.node)
		default:
			l.addValue(arg.node)
		}
		if em.site.isPathName(arg) {
			l.Tail += " "
			l.add(format.Verb{Letter: 'q', Precision: -1},
				em.add(&Node{Op: OpReadString, Type: types.Text(builtin.DefaultString).OrNil(), At: at, Args: []*Node{arg.node}, Space: UserSpace}))
		}
	}
}

func (call *builtinCall) printf() {
	f, err := format.Parse(call.constantString(call.arg(0), "the format of printf"))
	if err != nil {
		fail(call.arg(0).at, "", "%v", err)
	}
	values := call.args.terms[1:]
	if len(values) < len(f.Verbs) || len(values) > len(f.Verbs) && !call.endsInCall() {
		fail(call.at, "each verb, such as %d, takes one value; %% is a percent sign", "the format takes %d %s, and gets %d",
			len(f.Verbs), map[bool]string{true: "value", false: "values"}[len(f.Verbs) == 1], len(values))
	}
	fields := make([]*Node, len(f.Verbs))
	for i, verb := range f.Verbs {
		t := values[i]
		typ := call.runTimeType(t)
		switch numeric := verb.TakesInt() || verb.TakesFloat(); {
		case !numeric && typ.Kind == types.Pointer && verb.Letter == 's' && types.ByteClassOf(typ.Target) == types.Chars:
			fail(t.at, fmt.Sprintf("read the string with str(%s), or show the address with %%p", shortText(t.at)), "%s is a pointer, not a string", quote(t.at))
		case !numeric:
			fields[i] = call.output.printable(t)
		case typ.Kind == types.Float && verb.TakesFloat() && !typ.True && !typ.False:
			fields[i] = call.node(t)
		case typ.True || typ.False || typ.Kind != types.None && typ.Kind != types.Int && typ.Kind != types.Pointer:
			fail(t.at, "%s shows any value", "%%%c takes an integer, and %s may be %s", verb.Letter, quote(t.at), describeType(notWord(typ)))
		default:
			fields[i] = call.node(t)
			if !fields[i].Type.Kind.IsWord() && fields[i].Type.Kind != types.None {
				fail(t.at, "%s shows any value", "%%%c takes an integer, not %s", verb.Letter, call.describe(t))
			}
		}
	}
	call.output.send(object.Record{Kind: object.PrintfRecord, At: call.at, Format: f}, positional(fields))
}

// endsInCall reports whether the values beyond the format's last verb may be extra results of a
// call, which the script did not mean to pass.
func (call *builtinCall) endsInCall() bool {
	return call.written == nil || len(call.args.terms) > len(call.written.Args)
}

func notWord(t types.Type) types.Type {
	if t.Kind == types.Int || t.Kind == types.Pointer {
		t.Kind = types.None
	}
	return t
}

func (em *emitter) emit(event *capture.Event, args list, at diag.Span) {
	em.send(object.Record{Kind: object.EventRecord, At: at, Event: event}, em.eventFields(args, at))
}

// eventFields returns the record in the arguments of an emit.
func (em *emitter) eventFields(args list, at diag.Span) *Node {
	if len(args.terms) > 1 {
		fail(args.terms[1].at, "put all in one record: ev:emit{a = 1, b = 2}", "emit takes one record")
	}
	fields := &Node{Op: OpRecord, Type: types.Type{Kind: types.Record}}
	switch t := args.get(0, at); {
	case len(args.terms) == 0:
	case t.value == arguments{}:
		fields = em.memory.argsRecord(t.at)
	case em.isTable(t):
		em.requirePresent(t, "emitted")
		fields = em.node(t)
	default:
		fail(t.at, "name its fields: ev:emit{value = x}", "emit takes a record or args, not %s", em.describe(t))
	}
	return fields
}
