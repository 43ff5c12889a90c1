package sema

import (
	"fmt"

	"gtr/compiler/capture"
)

// A bodySet keeps one of each body, so that sites can share code.
type bodySet struct {
	bodies map[string]*Body
}

func newBodySet() *bodySet { return &bodySet{map[string]*Body{}} }

func (s *bodySet) intern(body *Body) *Body {
	f := fingerprint{nodes: map[*Node]int{}, labels: map[*Label]int{}}
	f.list(body.Nodes)
	if s.bodies[string(f.text)] == nil {
		s.bodies[string(f.text)] = body
	}
	return s.bodies[string(f.text)]
}

// A fingerprint spells out all that a body's code depends on.
type fingerprint struct {
	text   []byte
	nodes  map[*Node]int
	labels map[*Label]int
}

func (f *fingerprint) list(nodes []*Node) {
	f.text = append(f.text, '(')
	for _, n := range nodes {
		f.node(n)
	}
	f.text = append(f.text, ')')
}

func (f *fingerprint) node(n *Node) {
	if id, seen := f.nodes[n]; seen {
		f.text = fmt.Appendf(f.text, "#%d ", id)
		return
	}
	f.nodes[n] = len(f.nodes)
	f.text = fmt.Appendf(f.text, "%d %s %p:%d %d %d %d %v %p %v %q ",
		n.Op, n.Type.Signature(), n.At.File, n.At.Start, n.Int, n.Size, n.Space, n.Loc, n.State, n.Path, n.Fault)
	f.constant(n.Const)
	if n.Table != nil {
		for _, entry := range n.Table.Entries {
			f.constant(entry.Key)
			f.constant(entry.Value)
		}
	}
	if r := n.Record; r != nil {
		f.text = fmt.Appendf(f.text, "%d %p %#v", r.Kind, r.Event, r.Format)
	}
	if n.Label != nil {
		if _, seen := f.labels[n.Label]; !seen {
			f.labels[n.Label] = len(f.labels)
			f.list(n.Label.Params)
		}
		f.text = fmt.Appendf(f.text, "L%d", f.labels[n.Label])
	}
	f.list(n.Args)
	f.list(n.Carried)
	f.list(n.Body)
}

func (f *fingerprint) constant(v capture.Value) {
	if table, isTable := v.(*capture.Table); isTable {
		f.text = fmt.Appendf(f.text, "%p ", table)
	} else if v != nil {
		f.text = fmt.Appendf(f.text, "%T%#[1]v ", v)
	}
}
