package vm

import (
	"iter"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/lua/vm/internal/lower"
)

// A frame is one active call on a thread's stack.
type frame struct {
	function *lua.LFunction
	source   *lower.Function // nil for a Go function
	site     lower.Site
}

// maxFrames limits a walk of the stack. The walk takes quadratic time, since gopher-lua needs n
// steps to reach the nth frame.
const maxFrames = 1000

// frames yields a thread's frames, innermost first. It leaves out those of helpers, which the
// script did not call.
func frames(L *lua.LState) iter.Seq[frame] {
	return func(yield func(frame) bool) {
		for level, count := 0, 0; count < maxFrames; level++ {
			// In place of a frame that a tail call replaced, gopher-lua gives the outermost frame.
			// That one is always a helper's, so it is skipped below.
			record, ok := L.GetStack(level)
			if !ok {
				return
			}
			f := frame{function: functionIn(L, record)}
			if !f.function.IsG {
				f.source = lower.FunctionOf(f.function.Proto)
				f.site = f.source.Chunk.Site(record.CurrentLine)
			}
			if isHelper(f.function) {
				continue
			}
			if count++; !yield(f) {
				return
			}
		}
	}
}

// functionIn returns a frame's function. As a side effect it sets record.CurrentLine.
func functionIn(L *lua.LState, record *lua.Debug) *lua.LFunction {
	function, _ := L.GetInfo("fl", record, nil)
	return function.(*lua.LFunction)
}

func frameAt(L *lua.LState, level int64) (frame, bool) {
	for f := range frames(L) {
		if level == 0 {
			return f, true
		}
		level--
	}
	return frame{}, false
}

// span returns the source of the operation that a Lua frame is running.
func (f frame) span() diag.Span {
	if binary, ok := f.site.Node.(*syntax.Binary); ok {
		return binary.OpAt
	}
	return f.site.Node.Span()
}

func (f frame) place() string { return placeOf(f.span()) }

// placeOf returns the "file:line: " that Lua puts before an error message.
func placeOf(at diag.Span) string { return at.File.Name + ":" + strconv.Itoa(at.Line()) + ": " }

// A Site is the place in a script from which a Go function was called.
type Site struct {
	// At is the call, or the operation that ran a metamethod. It is the zero Span if no Lua code
	// is running.
	At diag.Span
	// Call is set only if the script called the function directly, and not through another such as
	// pcall.
	Call *syntax.Call
	// Variable is the variable or field to which the script assigns the result, or "".
	Variable string
}

// CallSite returns the place from which the running Go function was called.
func CallSite(L *lua.LState) Site {
	level := 0
	for f := range frames(L) {
		if f.source == nil {
			level++
			continue
		}
		site := Site{At: f.span()}
		if level == 1 {
			site.Call, _ = f.site.Node.(*syntax.Call)
			site.Variable = f.site.Variable
		}
		return site
	}
	return Site{}
}

// Arg returns the span of argument n, counting from 1, or that of the whole call if there is no
// such argument. A method's receiver is argument 1.
func (s Site) Arg(n int) diag.Span {
	if e := s.argument(n); e != nil {
		return e.Span()
	}
	return s.At
}

func (s Site) argument(n int) syntax.Expr {
	if s.Call == nil {
		return nil
	}
	if s.Call.Method != nil {
		if n--; n == 0 {
			return s.Call.Func
		}
	}
	if n < 1 || n > len(s.Call.Args) {
		return nil
	}
	return s.Call.Args[n-1]
}

// callee returns the name of the function that a frame is calling, or "".
func (f frame) callee() string {
	call, _ := f.site.Node.(*syntax.Call)
	return calleeName(call)
}

func calleeName(call *syntax.Call) string {
	if call == nil {
		return ""
	}
	if call.Method != nil {
		return call.Method.Value
	}
	return lower.LastName(call.Func)
}

// calledName returns the name by which the running Go function was called.
func calledName(L *lua.LState, site Site) (name string, isMethod bool) {
	if name := calleeName(site.Call); name != "" {
		return name, site.Call.Method != nil
	}
	running, _ := frameAt(L, 0)
	if name, ok := globalName(L.G.Global, running.function); ok {
		return name, false
	}
	return "?", false
}

// BuiltinName returns the name of a Go function among the globals, such as "print" or "os.time".
func (v *VM) BuiltinName(function *lua.LFunction) (string, bool) {
	return globalName(v.L.G.Global, function)
}

// globalName returns the name that was defined first, so a script's own alias is not chosen.
func globalName(globals *lua.LTable, function *lua.LFunction) (string, bool) {
	for name, value := range Each(globals) {
		if value == function {
			return name.String(), true
		}
		if library, ok := value.(*lua.LTable); ok && library != globals {
			for field, value := range Each(library) {
				if value == function {
					return name.String() + "." + field.String(), true
				}
			}
		}
	}
	return "", false
}
