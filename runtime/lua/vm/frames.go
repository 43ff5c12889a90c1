package vm

import (
	"iter"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// frames yields a thread's frames, innermost first.
func (t *thread) frames() iter.Seq[*frame] {
	return func(yield func(*frame) bool) {
		for f := t.frame; f != t.bottom && yield(f); {
			f = f.caller
		}
	}
}

// frameAt returns nil if the stack has no such level. The innermost frame is level 0.
func (t *thread) frameAt(level int64) *frame {
	for f := range t.frames() {
		if level == 0 {
			return f
		}
		level--
	}
	return nil
}

func (f *frame) function() *lua.LFunction {
	if f.closure != nil {
		return &f.closure.function
	}
	return f.native
}

// span returns the part of the source that stands for an operation.
func (s *site) span() diag.Span {
	switch node := s.node.(type) {
	case *syntax.Binary:
		return node.OpAt
	case *syntax.GenericFor:
		return node.Values[0].Span()
	}
	return s.node.Span()
}

func (s *site) place() string { return placeOf(s.span()) }

// placeOf returns the "file:line: " that Lua puts before an error message.
func placeOf(at diag.Span) string { return at.FileAndLine() + ": " }

// callee says how an operation in a function names what it calls, as "local" and "f" do. Both are
// empty if it has no name.
func (s *site) callee(in *syntax.Function) (kind, name string) {
	if s.event != "" {
		return "metamethod", s.event[2:]
	}
	switch node := s.node.(type) {
	case *syntax.GenericFor:
		return "for iterator", "for iterator"
	case *syntax.Call:
		if node.Method != nil {
			return "method", node.Method.Value
		}
		return describe(node.Func, in)
	}
	return "", ""
}

// name says how the caller has named a frame's function.
func (f *frame) name() (kind, name string) {
	if f.isTailCall || f.caller.closure == nil {
		return "", ""
	}
	return f.caller.at.callee(f.caller.closure.proto.def)
}

// describe says what kind of variable an expression in a function is, and its name.
func describe(e syntax.Expr, in *syntax.Function) (kind, name string) {
	switch e := e.(type) {
	case *syntax.Paren:
		return describe(e.Inner, in)
	case *syntax.String:
		return "constant", e.Value
	case *syntax.Name:
		switch {
		case e.Var == nil && e.Name != "_ENV":
			return "global", e.Name
		case e.Var != nil && e.Var.Owner == in:
			return "local", e.Name
		}
		return "upvalue", e.Name
	case *syntax.Index:
		if key, ok := e.Key.(*syntax.String); ok {
			return "field", key.Value
		}
		return "field", "?"
	}
	return "", ""
}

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
	t := threadOf(L)
	for f := range t.frames() {
		if f.closure == nil {
			continue
		}
		site := Site{At: f.at.span()}
		if f == t.frame.caller && f.at.event == "" {
			site.Call, _ = f.at.node.(*syntax.Call)
			site.Variable = f.at.variable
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

// calledName returns the name by which the running Go function was called.
func (t *thread) calledName() (name string, isMethod bool) {
	if kind, name := t.frame.name(); name != "" {
		return name, kind == "method"
	}
	if name, ok := t.vm.BuiltinName(t.frame.function()); ok {
		return name, false
	}
	return "?", false
}

// BuiltinName returns the name of a function among the globals, such as "print" or "os.time". That is
// the name that was defined first, so a script's own alias is not chosen.
func (v *VM) BuiltinName(function *lua.LFunction) (string, bool) {
	globals := v.L.G.Global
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
