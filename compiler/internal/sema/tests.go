package sema

import (
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// A testLog records which values the script has tested, in order to report two common
// mistakes: arithmetic on a value that may be nil and was never tested, and a test of an
// integer, which is always true in Lua.
type testLog struct {
	// vouchedBy has the text of each expression that the script has tested or assigned to.
	vouchedBy map[string]bool
	vouchLog  []string // the keys of vouchedBy, oldest first, for rollbacks
	// mayFail has the variables that hold nil or false at some time.
	mayFail  map[*syntax.Variable]bool
	suspects []suspect
	// tested is the latest expression of which the script asks only whether it is nil.
	tested syntax.Expr
}

func newTestLog() testLog {
	return testLog{vouchedBy: map[string]bool{}, mayFail: map[*syntax.Variable]bool{}}
}

// rollBack returns to an earlier copy of the log. What it knows of variables stays.
func (tl *testLog) rollBack(earlier testLog) {
	for _, text := range tl.vouchLog[len(earlier.vouchLog):] {
		delete(tl.vouchedBy, text)
	}
	*tl = earlier
}

// A suspect is a test of an integer. It is a mistake unless its variable holds
// nil or false at some other time.
type suspect struct {
	at       diag.Span
	variable *syntax.Variable
}

func (tl *testLog) noteTest(e syntax.Expr, t term) {
	tl.vouchFor(e)
	n, isNode := t.value.(*Node)
	if !isNode || n.lenient || !n.Type.Is(types.Int) {
		return
	}
	s := suspect{at: t.at}
	if name, ok := unparen(e).(*syntax.Name); ok {
		s.variable = name.Var
	}
	tl.suspects = append(tl.suspects, s)
}

func (tl *testLog) failOnSuspects() {
	for _, s := range tl.suspects {
		if !tl.mayFail[s.variable] {
			fail(s.at, "0 is true in Lua; compare it: ~= 0", "%s is an integer that cannot be nil, so this test always succeeds", quote(s.at))
		}
	}
}

// vouchFor notes that the script has looked at e, or set it. Arithmetic on e is
// then no mistake, though another CPU may still make it nil: that is a fault.
func (tl *testLog) vouchFor(e syntax.Expr) {
	switch e := unparen(e).(type) {
	case *syntax.Index, *syntax.Call:
		if text := spelling(e); !tl.vouchedBy[text] {
			tl.vouchedBy[text], tl.vouchLog = true, append(tl.vouchLog, text)
		}
	}
}
