package sema

import (
	"encoding/binary"
	"encoding/json"
	"fmt"

	"gtr/compiler/capture"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/format"
)

// A bodySet keeps one copy of each distinct body, so that sites can share code.
type bodySet struct {
	bodies map[string]*Body
	// These give a number to each thing that a body refers to, for use in fingerprints.
	files     numbering[*diag.File]
	constants numbering[capture.Value]
	locations numbering[target.Location]
	verbs     numbering[format.Verb]
	forms     numbering[*types.Form]
}

type numbering[T comparable] map[T]int64

func (n numbering[T]) of(item T) int64 {
	var none T
	if item == none {
		return 0
	}
	number, seen := n[item]
	if !seen {
		number = int64(len(n) + 1)
		n[item] = number
	}
	return number
}

func newBodySet() *bodySet {
	return &bodySet{map[string]*Body{}, numbering[*diag.File]{}, numbering[capture.Value]{}, numbering[target.Location]{}, numbering[format.Verb]{}, numbering[*types.Form]{}}
}

func (s *bodySet) intern(body *Body) *Body {
	f := fingerprint{bodySet: s, nodes: numbering[*Node]{}, labels: numbering[*Label]{}}
	f.list(body.Nodes)
	if s.bodies[string(f.text)] == nil {
		s.bodies[string(f.text)] = body
	}
	return s.bodies[string(f.text)]
}

// A fingerprint serialises everything that a body's code depends on. Two bodies with equal
// fingerprints are interchangeable.
type fingerprint struct {
	*bodySet
	text   []byte
	nodes  numbering[*Node]
	labels numbering[*Label]
}

func (f *fingerprint) numbers(all ...int64) {
	for _, n := range all {
		f.text = binary.AppendVarint(f.text, n)
	}
}

func (f *fingerprint) name(text string) {
	f.numbers(int64(len(text)))
	f.text = append(f.text, text...)
}

func (f *fingerprint) list(nodes []*Node) {
	f.numbers(int64(len(nodes)))
	for _, n := range nodes {
		seen := f.nodes[n] != 0
		if f.numbers(f.nodes.of(n)); !seen {
			f.node(n)
		}
	}
}

func (f *fingerprint) node(n *Node) {
	f.numbers(int64(n.Op), f.files.of(n.At.File), int64(n.At.Start), n.Int, int64(n.Size), int64(n.Space),
		f.locations.of(n.Loc), f.constants.of(n.State), f.constants.of(n.Const), f.labels.of(n.Label))
	f.name(n.Fault)
	f.layout(n.Type)
	var rest []byte
	if n.Path != nil || n.Ranges != nil {
		rest = fmt.Append(rest, n.Path, n.Ranges)
	}
	if n.Names != nil {
		rest = fmt.Append(rest, n.Names.Separator, n.Names.Items)
	}
	if n.Image != nil {
		rest = fmt.Append(rest, *n.Image)
	}
	if n.Table != nil {
		rest = fmt.Appendf(rest, "%p", n.Table)
	}
	if r := n.Record; r != nil {
		rest = fmt.Appendf(rest, "%d %p %p", r.Kind, r.Event, r.Sample)
		f.name(r.Format.Tail)
		f.numbers(int64(len(r.Format.Verbs)))
		for _, verb := range r.Format.Verbs {
			f.numbers(f.verbs.of(verb))
		}
	}
	f.name(string(rest))
	if n.Op == OpLabel || n.Op == OpLoop {
		f.list(n.Label.Params)
	}
	f.list(n.Args)
	f.list(n.Carried)
	f.list(n.Body)
}

func (f *fingerprint) layout(t types.Type) {
	for _, possible := range [...]bool{t.Nil, t.False, t.True} {
		f.text = append(f.text, 0)
		if possible {
			f.text[len(f.text)-1] = 1
		}
	}
	f.numbers(int64(t.Kind), int64(t.Cap), int64(len(t.Fields)), f.forms.of(t.Form))
	var shown []byte
	if t.Shown != nil {
		shown, _ = json.Marshal(t.Shown) // Plain data cannot fail to marshal.
	}
	f.name(string(shown))
	for _, field := range t.Fields {
		f.name(field.Key.String())
		f.layout(field.Type)
	}
}
