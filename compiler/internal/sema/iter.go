package sema

import "gtr/compiler/target"

// checkAtIterator refuses what works only in the task that a probe is about. An iterator runs in a
// thread of gtr, and would get that thread's memory, stack and counts.
func checkAtIterator(site *target.Site, body *Body) {
	const inHostCode = "host code can read /proc/PID for it"
	refuse := func(n *Node, what, hint string) {
		fail(n.At, hint, "%s runs outside the tasks that it gives, so it cannot %s", site.Name, what)
	}
	Walk(body.Nodes, func(n *Node) {
		switch {
		case n.Op == OpKernelStack && site.Owners != nil:
			fail(n.At, "iter:task has each task's stack", "a socket of %s has no stack", site.Name)
		case n.Op == OpUserStack && site.Func != "task":
			refuse(n, "take their user stacks", "iter:task has each task's stack")
		case n.Op == OpUserStack:
		case n.Op == OpCounter:
			refuse(n, "read their counters", "")
		case n.Op == OpCommandLine:
			refuse(n, "read their command lines", inHostCode)
		case n.Op == OpFrame || n.Op == OpMapping:
			refuse(n, "look up their addresses", "iter:task_vma gives their mappings")
		case n.Space == UserSpace || n.Op == OpLoadBias:
			refuse(n, "read their memory", inHostCode)
		}
	})
}
