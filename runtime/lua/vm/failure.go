package vm

import (
	"errors"
	"fmt"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/lua/vm/internal/lower"
)

// ErrInterrupted is what a Call that Interrupt stopped wraps.
var ErrInterrupted = errors.New("interrupted")

// An ExitError says that the script asked to end.
type ExitError struct{ Status int }

func (e *ExitError) Error() string { return "exit status " + strconv.Itoa(e.Status) }

// A failure is a Lua error on its way up the Go stack, as a panic.
type failure struct {
	// What went wrong: one of these three.
	message string
	value   lua.LValue
	cause   error

	hint  string
	fatal bool // pcall lets it pass
	fault bool // in a probe, it ends only the one firing
	// level is the frame whose place goes before the message: 0 for the
	// innermost, in which an operator failed, and 1 for a Go function's caller.
	level int

	// If describes is set, message has a %s for the variable that an operand came from.
	describes bool
	operand   int

	culprit syntax.Expr // the expression that was nil
	focus   diag.Span   // where to point

	// Set by settle, which also sets value.
	settled bool
	trail   []frame // the Lua frames, from level outwards
}

// Raise raises an error that pcall can catch. If none does, Call returns a
// *diag.MachineError or *diag.InternalError as it is, and any other as a
// *diag.Error at the call of the Go function, unless it has a place already.
func Raise(_ *lua.LState, err error) {
	_, exits := errors.AsType[*ExitError](err)
	panic(&failure{cause: err, level: 1, fatal: exits || errors.Is(err, ErrInterrupted)})
}

// Errorf raises an error at the call of the Go function that runs.
func Errorf(_ *lua.LState, format string, args ...any) {
	panic(&failure{message: fmt.Sprintf(format, args...), level: 1})
}

// Unwind makes the innermost Call return err. No pcall stops it.
func Unwind(_ *lua.LState, err error) { panic(&failure{cause: err, fatal: true}) }

// Exit unwinds with an *ExitError.
func Exit(L *lua.LState, status int) { Unwind(L, &ExitError{status}) }

func raiseAtOperator(message string) { panic(&failure{message: message}) }

// calledOperand is the operand of a call that is not a function.
const calledOperand = -1

func operandFailure(action string, value lua.LValue, operand int) *failure {
	return typeFailure(action, TypeName(value), operand)
}

func typeFailure(action, typeName string, operand int) *failure {
	return &failure{
		message:   "attempt to " + action + " a " + strings.ReplaceAll(typeName, "%", "%%") + " value%s",
		describes: true, operand: operand,
		fault: action == "index" && typeName == "nil",
	}
}

const stackOverflow = "stack overflow"

// loweredNames matches what lowering leaves in gopher-lua's own messages.
var loweredNames = regexp.MustCompile(`^(?:` + lower.SourceName + `:\d+:)? |@\d+\b`)

// failureOf turns whatever was thrown into a failure. L's stack is as it was then.
func failureOf(L *lua.LState, thrown any) *failure {
	switch thrown := thrown.(type) {
	case *failure:
		return thrown
	case *lua.ApiError:
		if text, ok := thrown.Object.(lua.LString); ok {
			return translate(L, string(text))
		}
		return &failure{value: thrown.Object, level: 1}
	case string:
		if thrown == "lua callstack overflow" {
			return translate(L, " registry overflow")
		}
	}
	return &failure{cause: &diag.InternalError{Problem: fmt.Sprint(thrown), Dump: string(debug.Stack())}, fatal: true}
}

// translate puts one of gopher-lua's messages into the words of Lua 5.4.
func translate(L *lua.LState, message string) *failure {
	message = loweredNames.ReplaceAllStringFunc(message, func(match string) string {
		if match[0] == '@' && !strings.Contains(message, "bad argument #") {
			return match
		}
		return ""
	})
	if rest, ok := strings.CutPrefix(message, "attempt to index a non-table object("); ok {
		typeName, _, _ := strings.Cut(rest, ")")
		return typeFailure("index", typeName, 0)
	}
	switch message {
	case "attempt to call a non-function object":
		return operandFailure("call", callee(L), calledOperand)
	case "registry overflow":
		return &failure{message: stackOverflow, hint: "does a function call itself without end?"}
	case "too many recursions in gettable":
		return &failure{message: "'__index' chain too long; possible loop"}
	case "too many recursions in settable":
		return &failure{message: "'__newindex' chain too long; possible loop"}
	case "table index is nil":
		return &failure{message: message}
	}
	return &failure{message: message, level: 1}
}

// callee returns the value that the running Lua function failed to call.
func callee(L *lua.LState) lua.LValue {
	top, _ := L.GetStack(0)
	if function := functionIn(L, top); !function.IsG {
		for pc, instruction := range function.Proto.Code {
			opcode, register := int(instruction>>26), int(instruction>>18&0xff)
			if function.Proto.DbgSourcePositions[pc] == top.CurrentLine && (opcode == lua.OP_CALL || opcode == lua.OP_TAILCALL) {
				_, value := L.GetLocal(top, register+1)
				return value
			}
		}
	}
	return lua.LNil
}

// maxTrail is how many frames a report looks at.
const maxTrail = 12

// settle gives a failure its place and its Lua value, while L's stack is as it was.
func (f *failure) settle(L *lua.LState, withTrail bool) {
	if f.settled {
		return
	}
	f.settled = true
	place, description, level := "", "", 0
	for frame := range frames(L) {
		if level == f.level && frame.source != nil {
			place = frame.place()
			if f.describes {
				description = f.blame(frame)
			}
		}
		if level++; level > f.level && frame.source != nil {
			if f.trail = append(f.trail, frame); !withTrail || len(f.trail) == maxTrail {
				break
			}
		}
	}
	if f.message == stackOverflow && len(f.trail) > 0 {
		place = f.trail[0].place()
	}
	if f.describes {
		f.message = fmt.Sprintf(f.message, description)
	}
	if problem, ok := errors.AsType[*diag.Error](f.cause); ok {
		if f.message = problem.Message; problem.At.File != nil {
			place = placeOf(problem.At)
		}
	} else if f.cause != nil {
		f.message = f.cause.Error()
	}
	if f.value == nil {
		f.value = lua.LString(place + f.message)
	}
}

// blame finds the operand at fault, and returns words for it, such as " (local 'x')".
func (f *failure) blame(at frame) string {
	var operand syntax.Expr
	switch node := at.site.Node.(type) {
	case *syntax.Index:
		operand = node.Object
	case *syntax.Unary:
		operand = node.Operand
	case *syntax.Binary:
		operands := []syntax.Expr{node.Left, node.Right}
		if node.Op == syntax.Concat {
			operands = lower.ConcatOperands(node)
		}
		operand = operands[max(f.operand, 0)]
	case *syntax.GenericFor:
		f.focus, f.hint = node.Values[0].Span(), "to walk a table, write pairs(t) or ipairs(t)"
		return " (for iterator 'for iterator')"
	case *syntax.Call:
		if operand = node.Func; node.Method != nil && f.operand == calledOperand {
			f.culprit, f.focus = &syntax.Index{Object: node.Func, Key: node.Method}, node.Method.At
			return " (method '" + node.Method.Value + "')"
		}
	default:
		return ""
	}
	if f.focus = operand.Span(); strings.Contains(f.message, " a nil value") {
		f.culprit = operand
	}
	return describe(operand, at.source.Def)
}

func describe(e syntax.Expr, in *syntax.Function) string {
	words := func(kind, name string) string { return " (" + kind + " '" + name + "')" }
	switch e := e.(type) {
	case *syntax.Paren:
		return describe(e.Inner, in)
	case *syntax.String:
		return words("constant", e.Value)
	case *syntax.Name:
		switch {
		case e.Var == nil:
			return words("global", e.Name)
		case e.Var.Owner == in:
			return words("local", e.Name)
		}
		return words("upvalue", e.Name)
	case *syntax.Index:
		if key, ok := e.Key.(*syntax.String); ok {
			return words("field", key.Value)
		}
		return words("field", "?")
	}
	return ""
}
