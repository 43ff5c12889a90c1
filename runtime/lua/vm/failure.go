package vm

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// ErrInterrupted is wrapped by the error of a Call that Interrupt stopped.
var ErrInterrupted = errors.New("interrupted")

// An ExitError says that the script asked to end.
type ExitError struct{ Status int }

func (e *ExitError) Error() string { return "exit status " + strconv.Itoa(e.Status) }

// A failure is a Lua error. It is raised by a Go panic with the result of thrown, and caught by protect.
type failure struct {
	// A failure starts with one of these: a message that still needs its place, a Lua value that
	// is passed on as it is, or a Go error.
	message string
	value   lua.LValue
	cause   error

	hint  string
	fatal bool // pcall does not catch it
	fault bool // in a probe function, it ends only the current firing
	// level picks the frame whose file and line go before the message. It is 0 for the innermost,
	// as when an operator fails, and 1 for the caller of a Go function.
	level int

	// If namesOperand is set, message has a %s for words such as " (local 'x')". operand says
	// which of the operation's operands they describe, counting from 0.
	namesOperand bool
	operand      int

	nilExpr syntax.Expr // the expression that was nil, for a hint about its spelling
	focus   diag.Span   // the part of the source to underline, if not the whole operation

	// These are set by locate, which also sets value.
	located   bool
	traceback []step // the Lua frames, from level outwards
}

// A step is what a failure keeps of a Lua function's frame, which later calls will reuse.
type step struct {
	*site
	in *closure
}

func (f *failure) Error() string { return f.message }

// thrown wraps a failure as gopher-lua's PCall expects. The dummy traceback keeps that from making
// its own, which takes quadratic time.
func (f *failure) thrown() *lua.ApiError {
	return &lua.ApiError{Object: lua.LNil, StackTrace: "none", Cause: f}
}

// Raise raises an error that pcall can catch. If nothing catches it, Call returns it. A
// *diag.MachineError, a *diag.InternalError and a *diag.Error that has a place are returned
// unchanged. Any other error becomes a *diag.Error that points at the call of the Go function.
func Raise(_ *lua.LState, err error) {
	_, exits := errors.AsType[*ExitError](err)
	panic((&failure{cause: err, level: 1, fatal: exits || errors.Is(err, ErrInterrupted)}).thrown())
}

// orRaise returns a Go call's result, or raises its error as Raise does.
func orRaise[T any](result T, err error) T {
	if err != nil {
		Raise(nil, err)
	}
	return result
}

// Errorf raises an error that points at the call of the running Go function.
func Errorf(_ *lua.LState, format string, args ...any) {
	panic((&failure{message: fmt.Sprintf(format, args...), level: 1}).thrown())
}

// Unwind makes the innermost Call return err. No pcall stops it.
func Unwind(_ *lua.LState, err error) { panic((&failure{cause: err, fatal: true}).thrown()) }

// Exit unwinds with an *ExitError.
func Exit(L *lua.LState, status int) { Unwind(L, &ExitError{status}) }

func operatorError(message string) *lua.ApiError { return (&failure{message: message}).thrown() }

func raiseAtOperator(message string) { panic(operatorError(message)) }

// calledOperand is the operand number for the value that a call tried to call.
const calledOperand = -1

func operandFailure(action string, value lua.LValue, operand int) *failure {
	typeName := TypeName(value)
	return &failure{
		message:      "attempt to " + action + " a " + strings.ReplaceAll(typeName, "%", "%%") + " value%s",
		namesOperand: true, operand: operand,
		fault: action == "index" && typeName == "nil", hint: operandHint(value),
	}
}

// HintField names the field of an object's metatable that has advice for a script which has used
// the object as an operand.
const HintField = "__hint"

func operandHint(value lua.LValue) string {
	if _, isPointer := value.(Pointer); isPointer {
		return `a pointer from a probe has no type; cast("struct name *", p) gives it one, and cast("long", p) its address`
	}
	if object, isObject := value.(*lua.LUserData); isObject {
		if meta, has := object.Metatable.(*lua.LTable); has {
			hint, _ := Field(meta, HintField).(lua.LString)
			return string(hint)
		}
	}
	return ""
}

const stackOverflow = "stack overflow"

func errStackOverflow() *lua.ApiError {
	return (&failure{message: stackOverflow, hint: "does a function call itself without end?"}).thrown()
}

// failureOf returns the failure in an error from PCall. A panic that is not a Lua error is a bug in
// gtr.
func failureOf(err error) *failure {
	thrown, _ := err.(*lua.ApiError)          //nolint:errorlint // PCall does not wrap it
	if f, ok := thrown.Cause.(*failure); ok { //nolint:errorlint // nor does thrown
		return f
	}
	return &failure{cause: &diag.InternalError{Problem: thrown.Object.String(), Dump: thrown.StackTrace}, fatal: true}
}

// maxTraceback is how many frames a failure keeps for its report.
const maxTraceback = 12

// locate finds where a failure happened, and builds the value that pcall returns. The thread's frames
// must not have been unwound yet. Without withTraceback, it keeps only one frame.
func (f *failure) locate(t *thread, withTraceback bool) {
	if f.located {
		return
	}
	f.located = true
	place, description, level := "", "", 0
	for frame := range t.frames() {
		if level == f.level && frame.closure != nil {
			if f.value == nil {
				place = frame.at.place()
			}
			if f.namesOperand {
				description = f.describeOperand(frame.at, frame.closure.proto.def)
			}
		}
		if level++; level > f.level && frame.closure != nil {
			if f.traceback = append(f.traceback, step{frame.at, frame.closure}); !withTraceback || len(f.traceback) == maxTraceback {
				break
			}
		}
	}
	if f.message == stackOverflow && len(f.traceback) > 0 {
		place = f.traceback[0].place()
	}
	if f.namesOperand {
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

// describeOperand finds the operand that caused the failure, points focus at it, and returns words
// for it such as " (local 'x')".
func (f *failure) describeOperand(at *site, in *syntax.Function) string {
	var operand syntax.Expr
	switch node := at.node.(type) {
	case *syntax.Index:
		operand = node.Object
	case *syntax.Unary:
		operand = node.Operand
	case *syntax.Binary:
		operands := []syntax.Expr{node.Left, node.Right}
		if node.Op == syntax.Concat {
			operands = concatOperands(node)
		}
		operand = operands[max(f.operand, 0)]
	case *syntax.Name:
		operand = &syntax.Name{ExprAt: node.ExprAt, Name: "_ENV", Var: node.Env}
	case *syntax.Call:
		operand = node.Func
	}
	if f.operand != calledOperand {
		f.pointAt(operand)
		return variableWords(describe(operand, in))
	}
	if loop, ok := at.node.(*syntax.GenericFor); ok && at.event == "" {
		f.focus, f.hint = loop.Values[0].Span(), "to walk a table, write pairs(t) or ipairs(t)"
	} else if call, ok := at.node.(*syntax.Call); ok && call.Method != nil {
		f.nilExpr, f.focus = &syntax.Index{Object: call.Func, Key: call.Method}, call.Method.At
	} else if ok {
		f.pointAt(operand)
	}
	return variableWords(at.callee(in))
}

func (f *failure) pointAt(operand syntax.Expr) {
	if operand == nil {
		return
	}
	if f.focus = operand.Span(); strings.Contains(f.message, " a nil value") {
		f.nilExpr = operand
	}
}

func variableWords(kind, name string) string {
	if kind == "" {
		return ""
	}
	return " (" + kind + " '" + name + "')"
}
