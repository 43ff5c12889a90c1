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
	// nilChecked has the text of each expression that the script has tested or assigned to.
	nilChecked  map[string]bool
	nilCheckLog []string // the keys of nilChecked, oldest first, for rollbacks
	// mayBeFalsy has the variables that hold nil or false at some time.
	mayBeFalsy   map[*syntax.Variable]bool
	integerTests []integerTest
	// tested is the latest expression of which the script asks only whether it is nil.
	tested syntax.Expr
}

func newTestLog() testLog {
	return testLog{nilChecked: map[string]bool{}, mayBeFalsy: map[*syntax.Variable]bool{}}
}

// rollBack returns to an earlier copy of the log. What it knows of variables stays.
func (tl *testLog) rollBack(earlier testLog) {
	for _, text := range tl.nilCheckLog[len(earlier.nilCheckLog):] {
		delete(tl.nilChecked, text)
	}
	*tl = earlier
}

// An integerTest is a place where the script tests an integer. That is a mistake unless the tested
// variable holds nil or false at some other time.
type integerTest struct {
	at       diag.Span
	variable *syntax.Variable
}

func (tl *testLog) noteTest(e syntax.Expr, t term) {
	tl.noteNilCheck(e)
	n, isNode := t.value.(*Node)
	if !isNode || n.testable || !n.Type.Is(types.Int) {
		return
	}
	s := integerTest{at: t.at}
	if name, ok := unparen(e).(*syntax.Name); ok {
		s.variable = name.Var
	}
	tl.integerTests = append(tl.integerTests, s)
}

func (tl *testLog) failOnIntegerTests() {
	for _, s := range tl.integerTests {
		if !tl.mayBeFalsy[s.variable] {
			fail(s.at, "0 is true in Lua; compare it: ~= 0", "%s is an integer that cannot be nil, so this test always succeeds", quote(s.at))
		}
	}
}

// noteNilCheck notes that the script has tested e or assigned to it. Arithmetic on e is then allowed.
// Another CPU may still have made it nil, which is a fault at run time.
func (tl *testLog) noteNilCheck(e syntax.Expr) {
	switch e := unparen(e).(type) {
	case *syntax.Index, *syntax.Call:
		if text := normalisedText(e); !tl.nilChecked[text] {
			tl.nilChecked[text], tl.nilCheckLog = true, append(tl.nilCheckLog, text)
		}
	}
}
