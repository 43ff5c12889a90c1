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

// ErrInterrupted is wrapped by the error of a Call that Interrupt stopped.
var ErrInterrupted = errors.New("interrupted")

// An ExitError says that the script asked to end.
type ExitError struct{ Status int }

func (e *ExitError) Error() string { return "exit status " + strconv.Itoa(e.Status) }

// A failure is a Lua error. It is raised as a Go panic, and caught by protect.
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
	traceback []frame // the Lua frames, from level outwards
}

// Raise raises an error that pcall can catch. If nothing catches it, Call returns it. A
// *diag.MachineError, a *diag.InternalError and a *diag.Error that has a place are returned
// unchanged. Any other error becomes a *diag.Error that points at the call of the Go function.
func Raise(_ *lua.LState, err error) {
	_, exits := errors.AsType[*ExitError](err)
	panic(&failure{cause: err, level: 1, fatal: exits || errors.Is(err, ErrInterrupted)})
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
	panic(&failure{message: fmt.Sprintf(format, args...), level: 1})
}

// Unwind makes the innermost Call return err. No pcall stops it.
func Unwind(_ *lua.LState, err error) { panic(&failure{cause: err, fatal: true}) }

// Exit unwinds with an *ExitError.
func Exit(L *lua.LState, status int) { Unwind(L, &ExitError{status}) }

func raiseAtOperator(message string) { panic(&failure{message: message}) }

// calledOperand is the operand number for the value that a call tried to call.
const calledOperand = -1

func operandFailure(action string, value lua.LValue, operand int) *failure {
	return typeFailure(action, TypeName(value), operand)
}

func typeFailure(action, typeName string, operand int) *failure {
	return &failure{
		message:      "attempt to " + action + " a " + strings.ReplaceAll(typeName, "%", "%%") + " value%s",
		namesOperand: true, operand: operand,
		fault: action == "index" && typeName == "nil",
	}
}

const stackOverflow = "stack overflow"

// loweredNames matches the artefacts of lowering in gopher-lua's own messages: the made-up source
// name and line, and the suffix that makes each variable's name unique.
var loweredNames = regexp.MustCompile(`^(?:` + lower.SourceName + `:\d+:)? |@\d+\b`)

// failureOf turns the value of a panic into a failure. L's stack must not have been unwound yet. A
// panic that is not a Lua error is a bug in gtr.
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

// callee returns the value that the running Lua function failed to call. gopher-lua's error does
// not include it, so it is read from the register that the call instruction names.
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

// maxTraceback is how many frames a failure keeps for its report.
const maxTraceback = 12

// locate finds where a failure happened, and builds the value that pcall returns. L's stack must
// not have been unwound yet. Without withTraceback, it keeps only one frame.
func (f *failure) locate(L *lua.LState, withTraceback bool) {
	if f.located {
		return
	}
	f.located = true
	place, description, level := "", "", 0
	for frame := range frames(L) {
		if level == f.level && frame.source != nil {
			place = frame.place()
			if f.namesOperand {
				description = f.describeOperand(frame)
			}
		}
		if level++; level > f.level && frame.source != nil {
			if f.traceback = append(f.traceback, frame); !withTraceback || len(f.traceback) == maxTraceback {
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
func (f *failure) describeOperand(at frame) string {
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
			f.nilExpr, f.focus = &syntax.Index{Object: node.Func, Key: node.Method}, node.Method.At
			return " (method '" + node.Method.Value + "')"
		}
	default:
		return ""
	}
	if f.focus = operand.Span(); strings.Contains(f.message, " a nil value") {
		f.nilExpr = operand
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
