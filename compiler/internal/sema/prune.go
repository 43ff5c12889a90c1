package sema

import "slices"

// prune removes the nodes and the label parameters that no effect depends on. If they stayed, a
// string that is never used would still be read or copied.
func prune(body *Body) *Body {
	sources := map[*Node][]*Node{} // what each parameter is given
	var work []*Node
	Walk(body.Nodes, func(n *Node) {
		for i, carried := range n.Carried {
			param := n.Label.Params[i]
			sources[param] = append(sources[param], carried)
		}
		if n.Op.hasEffect() {
			work = append(work, n)
		}
	})
	live := map[*Node]bool{}
	for len(work) > 0 {
		n := work[len(work)-1]
		if work = work[:len(work)-1]; !live[n] {
			live[n] = true
			work = append(append(work, n.Args...), sources[n]...)
		}
	}
	dead := func(n *Node) bool { return !live[n] }
	body.Nodes = slices.DeleteFunc(body.Nodes, dead)
	Walk(body.Nodes, func(n *Node) {
		n.Body = slices.DeleteFunc(n.Body, dead)
		for i := len(n.Carried) - 1; i >= 0; i-- {
			if dead(n.Label.Params[i]) {
				n.Carried = slices.Delete(n.Carried, i, i+1)
			}
		}
		switch n.Op {
		case OpArgument:
			body.Arguments = append(body.Arguments, n)
		case OpElapsed:
			body.ReadsElapsed = true
		}
	})
	Walk(body.Nodes, func(n *Node) {
		if n.Op == OpLabel || n.Op == OpLoop {
			n.Label.Params = slices.DeleteFunc(n.Label.Params, dead)
		}
	})
	return body
}
