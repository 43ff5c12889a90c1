package sema

import (
	"fmt"

	"gtr/compiler/capture"
	"gtr/compiler/types"
)

// materialize converts v, as it is in the environment e, to a run-time value, or says why it cannot
// be one. It calls seen, unless that is nil, for each record that it copies.
func (b *builder) materialize(e *env, v value, seen func(*record)) (*Node, *unusable) {
	switch v := v.(type) {
	case *Node:
		if narrowed := e.facts.get(v); narrowed != nil {
			return &Node{Op: OpNarrow, Type: *narrowed, Args: []*Node{v}}, nil
		}
		return v, nil
	case known:
		return b.materializeConstant(v)
	case *record:
		return b.materializeRecord(e, v, seen)
	case unusable:
		return nil, &v
	case arguments:
		return nil, &unusable{"args cannot be kept as a whole", "take the arguments that you need: {fd = args.fd}"}
	case keyedAggregation:
		return nil, &unusable{"a probe cannot read an aggregation", aggregationHint}
	case goSlice:
		return nil, &unusable{"a Go slice cannot be used as a whole", "take its length with #s, and its elements with s[i], from 0"}
	case inRegisters:
		return nil, &unusable{types.CName(v.typ) + " is passed by value, and cannot be used as a whole", "read its fields or elements"}
	}
	return nil, &unusable{"a function cannot be used as a value in a probe", "a probe can only call functions that are known when it is compiled"}
}

const aggregationHint = "probes only :add to it; read it in host code, or use map() or shared{}"

func (b *builder) materializeConstant(k known) (*Node, *unusable) {
	if k.fromSite != OpConst {
		return &Node{Op: k.fromSite, Type: types.Text(b.site.longestName[k.fromSite])}, nil
	}
	t, err := capture.TypeOf(k.Value)
	if err == nil {
		return &Node{Op: OpConst, Type: t, Const: k.Value}, nil
	}
	switch v := k.Value.(type) {
	case capture.Float:
		return nil, &unusable{"a probe has no numbers with a fraction", "scale to a smaller unit and use //"}
	case *capture.State:
		if v.Kind.IsAggregation() {
			return nil, &unusable{"a probe cannot read an aggregation", aggregationHint}
		}
		return nil, &unusable{fmt.Sprintf("'%s' is %s, and cannot be used as a whole", v.Name, capture.Describe(v)), "index it"}
	case capture.Builtin:
		if v == "probe" {
			return nil, &unusable{"a function cannot be used as a value in a probe", "bpftrace's probe is site()"}
		}
		return nil, &unusable{"a function cannot be used as a value in a probe", "to call it, add (): " + string(v) + "()"}
	case *capture.Function:
		return nil, &unusable{"a function cannot be used as a value in a probe", "to call it, add ()"}
	}
	return nil, &unusable{problem: err.Error()}
}

// node returns t as a run-time value.
func (b *builder) node(t term) *Node {
	n, problem := b.materialize(b.env, t.value, nil)
	if problem != nil {
		fail(t.at, problem.hint, "%s", problem.problem)
	}
	return n
}
