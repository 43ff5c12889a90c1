package vm

import (
	"errors"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

func (v *VM) load(L *lua.LState) int {
	text, isText := toText(L.Get(1))
	name := chunkName(optString(L, 2, text))
	if !isText {
		name = chunkName(optString(L, 2, "=(load)"))
		var failed *failure
		if text, failed = v.readPieces(L, CheckFunction(L, 1)); failed != nil {
			return push(L, lua.LNil, mustCatch(failed))
		}
	}
	function, err := v.loadFrom(name, strings.NewReader(text))
	return loaded(L, function, err, 3)
}

func (v *VM) readPieces(L *lua.LState, reader *lua.LFunction) (string, *failure) {
	var text strings.Builder
	for base := L.GetTop(); text.Len() <= syntax.MaxSize; {
		L.Push(reader)
		if failed := v.protect(L, 0, errorPolicy{}); failed != nil {
			return "", failed
		}
		result := L.Get(base + 1)
		L.SetTop(base)
		piece, ok := toText(result)
		if !ok && result != lua.LNil {
			return "", &failure{value: lua.LString("reader function must return a string")}
		} else if piece == "" {
			break
		}
		text.WriteString(piece)
	}
	return text.String(), nil
}

// chunkName returns a chunk's name as messages show it.
func chunkName(name string) string {
	const most = 45
	if strings.HasPrefix(name, "=") || strings.HasPrefix(name, "@") {
		return name[1:]
	}
	if line, _, more := strings.Cut(name, "\n"); more || len(line) >= most {
		name = line[:min(len(line), most)] + "..."
	}
	return `[string "` + name + `"]`
}

// loaded pushes the results of load or loadfile. mode is the index of their mode argument, which
// the environment follows.
func loaded(L *lua.LState, function *lua.LFunction, err error, mode int) int {
	if modes := optString(L, mode, "t"); !strings.Contains(modes, "t") {
		return push(L, lua.LNil, lua.LString("attempt to load a text chunk (mode is '"+modes+"')"))
	}
	if problem, ok := errors.AsType[*diag.Error](err); ok {
		return push(L, lua.LNil, lua.LString(placeOf(problem.At)+problem.Message))
	} else if err != nil {
		return push(L, lua.LNil, lua.LString(err.Error()))
	}
	if L.GetTop() > mode {
		function.Env = asEnvironment(L.Get(mode + 1))
	}
	return push(L, function)
}

// asEnvironment returns value if it is a table, or else a proxy table for it. Lua 5.4 allows any
// value as an environment, but gopher-lua only a table.
func asEnvironment(value lua.LValue) *lua.LTable {
	if t, ok := value.(*lua.LTable); ok {
		return t
	}
	get := helper(func(L *lua.LState) int { return push(L, Get(L, value, L.Get(2))) })
	set := helper(func(L *lua.LState) int {
		Set(L, value, L.Get(2), L.Get(3))
		return 0
	})
	env := NewTable(0, 0)
	env.Metatable = indexMetatable(get, set)
	return env
}

func (v *VM) loadArgument(L *lua.LState) (*lua.LFunction, error) {
	if L.Get(1) == lua.LNil {
		return v.loadFrom("stdin", v.stdin)
	}
	return v.loadFile(CheckString(L, 1))
}

func (v *VM) loadfile(L *lua.LState) int {
	function, err := v.loadArgument(L)
	return loaded(L, function, err, 2)
}

func (v *VM) dofile(L *lua.LState) int {
	function := orRaise(v.loadArgument(L))
	L.SetTop(0)
	L.Push(function)
	L.Call(0, lua.MultRet)
	return L.GetTop()
}
