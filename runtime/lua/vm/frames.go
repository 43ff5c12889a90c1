package vm

import (
	"iter"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/lua/vm/internal/lower"
)

// A frame is a function that is running.
type frame struct {
	function *lua.LFunction
	source   *lower.Function // nil for a Go function
	site     lower.Site
}

// maxFrames is how many frames can be looked at. In gopher-lua, the nth takes n steps to reach.
const maxFrames = 1000

// frames yields a thread's frames from the innermost, without those of helpers.
func frames(L *lua.LState) iter.Seq[frame] {
	return func(yield func(frame) bool) {
		for level, count := 0, 0; count < maxFrames; level++ {
			// For each tail call, gopher-lua gives the outermost frame, which is a helper's.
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

// functionIn returns a frame's function, and sets its CurrentLine.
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

// span returns what a Lua frame is doing.
func (f frame) span() diag.Span {
	if binary, ok := f.site.Node.(*syntax.Binary); ok {
		return binary.OpAt
	}
	return f.site.Node.Span()
}

func (f frame) place() string { return placeOf(f.span()) }

// placeOf returns what Lua puts before a message.
func placeOf(at diag.Span) string { return at.File.Name + ":" + strconv.Itoa(at.Line()) + ": " }

// A Site is the place in a script from which a Go function was called.
type Site struct {
	// At is the call, or the operation that ran a metamethod. It is nowhere if no Lua code runs.
	At diag.Span
	// Call is nil unless the script called the function itself, and not through another such as pcall.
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

// Arg returns the span of argument n, from 1, or else of the whole call. A method's receiver is the first.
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
	switch callee := call.Func.(type) {
	case *syntax.Name:
		return callee.Name
	case *syntax.Index:
		if key, ok := callee.Key.(*syntax.String); ok {
			return key.Value
		}
	}
	return ""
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

// BuiltinName returns where a Go function stands among the globals, such as "print" or "os.time".
func (v *VM) BuiltinName(function *lua.LFunction) (string, bool) {
	return globalName(v.L.G.Global, function)
}

// globalName finds the oldest name, so that a script's own alias does not count.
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
