package lower

import (
	"cmp"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// These limits come from the widths of fields in gopher-lua's instructions. It checks none of them
// itself, and would emit wrong code.
const (
	maxUpvalues = 255
	maxJump     = 1<<17 - 1
	maxBranches = maxJump / 5
)

// These limits keep compiling fast. gopher-lua reserves 12 KB for each function, and finds a
// method's name by a linear search.
const (
	maxFunctions = 20_000
	maxMethods   = 5000
)

const splitHint = "split it into several functions, or use a table and a loop"

func (l *lowerer) refuse(node syntax.Node, hint, format string, limit int) {
	if l.limitErr == nil {
		l.limitErr = diag.Errorf(node.Span(), format, limit).WithHint(hint)
	}
}

func (l *lowerer) countFunction(node syntax.Node) {
	if l.functions++; l.functions > maxFunctions {
		l.refuse(node, "split it into modules; each try() counts as a function", "the file has more than %d functions", maxFunctions)
	}
}

func (l *lowerer) countMethod(name *syntax.String) {
	if l.frame.methods[name.Value] = true; len(l.frame.methods) > maxMethods {
		l.refuse(name, splitHint, "the function is too large: it calls more than %d different methods", maxMethods)
	}
}

func (l *lowerer) branch(node syntax.Node) {
	if l.branches[l.frame.def]++; l.branches[l.frame.def] > maxBranches {
		l.refuse(node, splitHint, "the function is too large: it has more than %d branches", maxBranches)
	}
}

func (l *lowerer) checkSize(def *syntax.Function, proto *lua.FunctionProto) error {
	switch {
	case len(proto.DbgUpvalues) > maxUpvalues:
		l.refuse(def, "keep related values in a table", "the function is too large: it uses more than %d variables from outside", maxUpvalues)
	case l.branches[def] > 0 && len(proto.Code) > maxJump:
		line := cmp.Or(cmp.Or(proto.DbgSourcePositions[maxJump:]...), proto.LineDefined)
		l.refuse(l.chunk.Site(line).Node, splitHint, "the function is too large: it branches, and has more than %d instructions", maxJump)
	}
	return l.limitErr
}

// A peak is the place at which a function holds the most values. It is where the error points if
// the function runs out of registers, since gopher-lua's error names only the function.
type peak struct {
	at     diag.Span
	values int
}

func (l *lowerer) noteValues(at diag.Span, besideLocals int) {
	if n := l.frame.locals + besideLocals; n > l.peaks[l.frame.def].values {
		l.peaks[l.frame.def] = peak{at, n}
	}
}

func (l *lowerer) tooManyValues(node syntax.Node) error {
	return diag.Errorf(cmp.Or(l.peaks[node].at, node.Span()), "the function is too large: it needs too many values at once").
		WithHint("it can hold 200 locals, arguments and partial results together; keep related values in a table")
}
