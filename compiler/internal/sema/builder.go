package sema

import (
	"gtr/compiler/capture"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A builder accumulates the nodes of one probe function, and knows the types of values at
// the current point of the current path. Its methods implement control flow (flow.go and
// merge.go), local records (record.go) and Lua's operators. It knows nothing of syntax
// trees, C data, state or builtins: the parts that do are built on top of it.
type builder struct {
	kernel *target.Kernel
	probe  *capture.Probe
	site   *siteView
	steps  *stepCounter
	// guessing says that the type of some map's values is only a guess. See batch.guess.
	guessing bool

	nodes []*Node
	env   *env     // nil where no path leads
	abort *label   // where faults and exit() lead
	catch *catcher // the innermost try, or nil
	// jumpLog has the target of each jump so far, so that a rollback can undo the jumps.
	jumpLog []*label
	cells   int   // how many have been made
	result  value // the function's ret parameter, if it has one

	loopDepth int
	unrolled  int64 // how many copies of the current code unrolling makes
}

// An unreachable is the panic that abandons code which no path reaches. The nearest call of
// path recovers from it.
type unreachable struct{}

// extend widens the low width bits of a word to 64.
func (b *builder) extend(word *Node, width int, signed bool, at diag.Span) *Node {
	if signed {
		return b.add(&Node{Op: OpSignExtend, Type: types.Integer(), At: at, Args: []*Node{word}, Size: width})
	}
	return b.word(OpAnd, at, word, intNode(int64(^uint64(0)>>(64-width))))
}

// path runs check if the current point is reachable. If the path ends partway, the rest of check is
// skipped.
func (b *builder) path(check func()) {
	if b.env == nil {
		return
	}
	defer func() {
		if r := recover(); r != nil && r != (unreachable{}) {
			panic(r)
		}
	}()
	check()
}

// stopIfUnreachable abandons the code being checked if the current path has ended.
func (b *builder) stopIfUnreachable() {
	if b.env == nil {
		panic(unreachable{})
	}
}

func (b *builder) add(n *Node) *Node {
	n.Repeats = n.State != nil && (b.loopDepth > 0 || b.unrolled > 1)
	b.nodes = append(b.nodes, n)
	return n
}

func (b *builder) apply(op Op, t types.Type, at diag.Span, args ...*Node) *Node {
	return b.add(&Node{Op: op, Type: t, At: at, Args: args})
}

// word adds an operation whose result is an integer.
func (b *builder) word(op Op, at diag.Span, args ...*Node) *Node {
	return b.apply(op, types.Integer(), at, args...)
}

// test adds an operation whose result is a boolean.
func (b *builder) test(op Op, at diag.Span, args ...*Node) *Node {
	return b.apply(op, types.Boolean(), at, args...)
}
