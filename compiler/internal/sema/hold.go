package sema

import (
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// HoldMarkWords is the number of integers in the record that an OpBeginHold gives.
const HoldMarkWords = 5

func (call *builtinCall) holding() value {
	return call.apply(OpHolding, types.Integer().OrNil(), call.at, call.taskArg()...)
}

// emitFor implements ev:emit_for(task, record).
func (em *emitter) emitFor(event *capture.Event, args list, at diag.Span) {
	if event.Recorder != nil {
		fail(at, "use :emit", "the event '%s' is a flight recorder, whose events no call can hold", event.Name)
	}
	task, rest := em.taskIn(args.get(0, at), "emit_for"), em.skip(args, 1)
	em.send(object.Record{Kind: object.EventRecord, At: at, Event: event}, em.eventFields(rest, at), task)
}

// keepIf gives a holding span its verdict, which is the result of its function.
func (c *checker) keepIf(result term) {
	def := c.probe.Func.Def
	if truthy, _ := c.truths(result); !truthy && !returnsValues(def) && !Contains(c.nodes, func(n *Node) bool { return n.Op == OpExit }) {
		fail(def.At, "return true for the calls to keep, as in: return ns > 1e6", "this span holds events, but its function never returns true")
	}
	c.leaveUnless(result)
	c.add(&Node{Op: OpKeep, At: def.At})
}

func returnsValues(def *syntax.Function) (found bool) {
	syntax.Walk(def, func(n syntax.Node) bool {
		statement, isReturn := n.(*syntax.Return)
		found = found || isReturn && len(statement.Values) > 0
		return !found
	})
	return found
}

// beginHold starts the hold of a span from one site to another, and returns its mark.
func (c *checker) beginHold() *Node {
	mark := positional(slices.Repeat([]*Node{intNode(0)}, HoldMarkWords))
	begin := &Node{Op: OpBeginHold, Type: mark.Type, At: c.probe.At}
	if c.probe.Between.ByGoroutine {
		begin.Int = 1
	}
	return c.add(begin)
}

// endHoldIfLeft runs check, and ends a hold if that faults or leaves early. The path goes on then at
// the label after, and otherwise here.
func (c *checker) endHoldIfLeft(mark *Node, after *label, check func()) {
	outer, before, finished := c.abort, c.env.clone(), c.newLabel()
	left := &label{Label: &Label{}, dropsVariables: true}
	c.abort = left
	c.path(check)
	c.jump(finished, list{})
	if c.abort = outer; len(left.arrivals) > 0 {
		c.place(left, c.probe.At)
		c.env = before
		c.add(&Node{Op: OpEndHold, At: c.probe.At, Args: []*Node{mark}})
		c.jump(after, list{})
	}
	c.place(finished, c.probe.At)
	c.stopIfUnreachable()
}
