package sema

import (
	"slices"

	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/format"
)

func (call *builtinCall) cgroupPath() value {
	return call.apply(OpCgroupPath, types.Type{Kind: types.Cgroup}, call.at, call.intArg(0))
}

func (call *builtinCall) container() value {
	n := &Node{Op: OpContainer, Type: types.Type{Kind: types.Container}, At: call.at}
	if len(call.args.terms) > 0 && pointsTo(call.runTimeType(call.arg(0)), "cgroup") {
		call.requirePresent(call.arg(0), "read through")
		n.Int, n.Args = 1, []*Node{call.node(call.arg(0))}
	} else {
		n.Args = call.taskArg()
	}
	return call.add(n)
}

// chargeTo adds no code without --by-container, so its argument is then not computed either.
func (call *builtinCall) chargeTo() {
	to := call.arg(0)
	if t := call.runTimeType(to); t.Kind != types.Container && (t.Kind != types.None || t.True || t.IsEmpty()) {
		fail(to.at, "give it the result of container()", "charge_to takes a container, not %s", call.describe(to))
	} else if call.probe.ByContainer {
		call.add(&Node{Op: OpCharge, At: call.at, Args: []*Node{call.node(to)}})
	}
}

// addContainer returns a record's fields with the one that --by-container adds, and changes its format to match.
func (em *emitter) addContainer(record *object.Record, fields *Node) *Node {
	key := types.Key{Name: object.ContainerField}
	switch record.Kind {
	case object.PrintfRecord:
		// Text that does not end a line may be followed by more of the same line.
		if tail := record.Format.Tail; tail == "" || tail[len(tail)-1] != '\n' {
			return fields
		}
		verbs := slices.Insert(slices.Clone(record.Format.Verbs), 0, format.Verb{Letter: 's', Precision: -1})
		if record.Format.Verbs = verbs; len(verbs) > 1 {
			verbs[1].Before = "\t" + verbs[1].Before
		} else {
			record.Format.Tail = "\t" + record.Format.Tail
		}
	case object.EventRecord:
		if fields.Type.FieldIndex(key) >= 0 {
			return fields
		}
	}
	extended := &Node{Op: OpRecord, Type: types.Type{Kind: types.Record}}
	extended.addField(key, em.charged(record.At))
	for i, field := range fields.Type.Fields {
		extended.addField(field.Key, &Node{Op: OpField, Type: field.Type, Int: int64(i), Args: []*Node{fields}})
	}
	return extended
}

func (b *builder) charged(at diag.Span) *Node {
	return b.apply(OpCharged, types.Type{Kind: types.Container}, at)
}
