package sema

import (
	"cmp"

	"gtr/compiler/capture"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// A checker runs one probe function at one site.
type checker struct {
	*batch
	probe       *capture.Probe
	site        *target.Site
	longestName map[Op]int // among the probe's sites, for OpSiteName and OpFuncName
	found       *outcome   // of the probe, at all its sites
	atReturn    bool
	namedSite   bool // the error says which site
	readsSite   bool // what was found may not hold at the probe's other sites

	nodes   []*Node
	env     *env // nil where no path leads
	frame   *frame
	abort   *label // where faults and exit() lead
	catch   *label // the innermost try's, or nil
	jumpLog []*label
	cells   int
	steps   int

	loopDepth int
	unrolled  int64 // how many copies of the current code unrolling makes
	turnsLeft *cell

	standIns  map[syntax.Expr]value // replace these expressions, in an atomic update
	vouchedBy map[string]bool       // the expressions that were tested or assigned to
	vouchLog  []string              // its keys, oldest first
	mayFail   map[*syntax.Variable]bool
	suspects  []suspect
	tested    syntax.Expr // the latest of which the script asks only whether it is nil
	result    value       // ret
}

// A deadEnd unwinds the checking of code that nothing reaches, up to the
// nearest call of path.
type deadEnd struct{}

// fail ends the checking with an error in the script.
func (c *checker) fail(at diag.Span, hint, format string, args ...any) {
	panic(failure{diag.Errorf(at, format, args...).WithHint(hint)})
}

// postpone notes an error that holds only if no shape grows any more.
func (c *checker) postpone(err error) { c.found.problem = cmp.Or(c.found.problem, err) }

// A failure unwinds to the nearest call of attempt.
type failure struct{ error }

// check fails with an error from outside the checker, which may lack a place.
func (c *checker) check(at diag.Span, err error) {
	if problem, ok := err.(*diag.Error); ok && problem.At.File == nil { //nolint:errorlint // a wrapped one has its own words
		placed := *problem
		placed.At, err = at, &placed
	}
	if err != nil {
		panic(failure{err})
	}
}

// attempt returns the error with which check fails.
func attempt(check func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.error
		default:
			panic(r)
		}
	}()
	check()
	return nil
}

// path checks code if a path leads here, as far as that path goes.
func (c *checker) path(check func()) {
	if c.env == nil {
		return
	}
	defer func() {
		if r := recover(); r != nil && r != (deadEnd{}) {
			panic(r)
		}
	}()
	check()
}

// mustGoOn leaves the current path if it has ended.
func (c *checker) mustGoOn() {
	if c.env == nil {
		panic(deadEnd{})
	}
}

func (c *checker) add(n *Node) *Node {
	n.Repeats = n.State != nil && (c.loopDepth > 0 || c.unrolled > 1)
	c.nodes = append(c.nodes, n)
	return n
}

func (c *checker) apply(op Op, t types.Type, at diag.Span, args ...*Node) *Node {
	return c.add(&Node{Op: op, Type: t, At: at, Args: args})
}

func (c *checker) word(op Op, at diag.Span, args ...*Node) *Node {
	return c.apply(op, types.Integer(), at, args...)
}

func (c *checker) test(op Op, at diag.Span, args ...*Node) *Node {
	return c.apply(op, types.Boolean(), at, args...)
}

// A snapshot is a point to which the checker can go back.
type snapshot struct {
	checker checker
	frame   frame
}

func (c *checker) snapshot() snapshot {
	s := snapshot{*c, *c.frame}
	s.checker.env = c.env.clone()
	return s
}

// rollBack undoes all since s was taken. It may be used once.
func (c *checker) rollBack(s snapshot) {
	for _, l := range c.jumpLog[len(s.checker.jumpLog):] {
		l.arrivals = l.arrivals[:len(l.arrivals)-1]
	}
	for _, text := range c.vouchLog[len(s.checker.vouchLog):] {
		delete(c.vouchedBy, text)
	}
	s.checker.cells, s.checker.steps, s.checker.readsSite = c.cells, c.steps, c.readsSite
	*c = s.checker
	*c.frame = s.frame
}
