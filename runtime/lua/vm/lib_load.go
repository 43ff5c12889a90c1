package vm

import (
	"cmp"
	"errors"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

func (v *VM) load(L *lua.LState) int {
	text, isText := toText(L.Get(1))
	source := optString(L, 2, text)
	if !isText {
		source = optString(L, 2, "=(load)")
		var failed *failure
		if text, failed = v.readPieces(L, CheckFunction(L, 1)); failed != nil {
			return push(L, lua.LNil, mustCatch(failed))
		}
	}
	function, err := v.loadFrom(chunkName(source), strings.NewReader(text))
	if err == nil {
		closureOf(function).proto.chunk.source = source
	}
	return loaded(L, function, err, 3)
}

func (v *VM) readPieces(L *lua.LState, reader *lua.LFunction) (string, *failure) {
	var text strings.Builder
	for base := L.GetTop(); text.Len() <= syntax.MaxSize; {
		L.Push(reader)
		if failed := threadOf(L).protect(0, errorPolicy{}); failed != nil {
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
	const most, longestName = 45, 59
	if path, ok := strings.CutPrefix(name, "@"); ok && len(path) > longestName {
		return "..." + path[len(path)-longestName+len("..."):]
	}
	if strings.HasPrefix(name, "=") || strings.HasPrefix(name, "@") {
		return name[1:min(len(name), longestName+1)]
	}
	if line, _, more := strings.Cut(name, "\n"); more || len(line) >= most {
		name = line[:min(len(line), most)] + "..."
	}
	return `[string "` + name + `"]`
}

// loaded pushes the results of load or loadfile. mode is the index of their mode argument, which
// the environment follows.
func loaded(L *lua.LState, function *lua.LFunction, err error, mode int) int {
	problem, inText := errors.AsType[*diag.Error](err)
	if inText && strings.HasPrefix(problem.At.File.Text, "\x1b") {
		return push(L, lua.LNil, lua.LString("attempt to load a binary chunk (gtr loads only text)"))
	}
	if modes := optString(L, mode, "t"); !strings.Contains(modes, "t") {
		return push(L, lua.LNil, lua.LString("attempt to load a text chunk (mode is '"+modes+"')"))
	}
	if inText {
		standard := cmp.Or(problem.Standard, diag.Note{At: problem.At, Message: problem.Message})
		return push(L, lua.LNil, lua.LString(placeOf(standard.At)+standard.Message))
	} else if err != nil {
		return push(L, lua.LNil, lua.LString(err.Error()))
	}
	if L.GetTop() > mode {
		closureOf(function).cells[0].value = unbox(L.Get(mode + 1))
	}
	return push(L, function)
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
	Invoke(L, 0, lua.MultRet)
	return L.GetTop()
}
