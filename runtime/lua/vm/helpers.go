package vm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/syntax"
	"gtr/runtime/lua/vm/internal/lower"
)

// newHelpers makes the Go functions that lowered code calls. lower.Helpers describes each.
func (v *VM) newHelpers() *lower.Helpers {
	operators := map[syntax.Op]*lua.LFunction{
		syntax.Eq:     helper(func(L *lua.LState) int { return pushBool(L, equal(L, L.Get(1), L.Get(2))) }),
		syntax.Lt:     comparison(syntax.Lt, 1, 2),
		syntax.Le:     comparison(syntax.Le, 1, 2),
		syntax.Gt:     comparison(syntax.Lt, 2, 1),
		syntax.Ge:     comparison(syntax.Le, 2, 1),
		syntax.Len:    helper(func(L *lua.LState) int { return push(L, length(L, L.Get(1))) }),
		syntax.Concat: helper(concatenate),
	}
	for _, op := range []syntax.Op{syntax.Add, syntax.Sub, syntax.Mul, syntax.Div, syntax.FloorDiv, syntax.Mod, syntax.Pow, syntax.Neg} {
		operators[op] = helper(func(L *lua.LState) int { return push(L, v.arithmetic(L, op, L.Get(1), L.Get(-1))) })
	}
	for _, op := range []syntax.Op{syntax.BitAnd, syntax.BitOr, syntax.BitXor, syntax.Shl, syntax.Shr, syntax.BitNot} {
		operators[op] = helper(func(L *lua.LState) int { return push(L, bitwise(L, op, L.Get(1), L.Get(-1))) })
	}
	// When a script indexes a wideInt, gopher-lua's own message would call it "userdata".
	refuse := helper(func(L *lua.LState) int { panic(operandFailure("index", L.Get(1), 0)) })
	v.L.SetMetatable(wideInt(0), indexMetatable(refuse, refuse))

	return &lower.Helpers{
		Int: Int, Float: Float, Operators: operators,
		Store: helper(func(L *lua.LState) int {
			Set(L, L.Get(1), L.Get(2), L.Get(3))
			return 0
		}),
		StoreGlobal: helper(v.storeGlobal),
		Env:         helper(func(L *lua.LState) int { return push(L, callersEnv(L)) }),
		Table:       helper(func(L *lua.LState) int { return push(L, construct(L, L.Get(1).(*lower.Shape), 2)) }),
		Fill: helper(func(L *lua.LState) int {
			return push(L, fill(L, L.Get(1).(*lua.LTable), L.Get(2).(*lower.Shape), 3))
		}),
		Fold:      helper(fold),
		Limit:     helper(func(L *lua.LState) int { return push(L, lua.LNumber(checkBound(L, 1, "limit"))) }),
		Range:     helper(newRange),
		RangeNext: helper(func(L *lua.LState) int { return push(L, L.Get(1).(*numberRange).next()) }),
		Iterate: helper(func(L *lua.LState) int {
			v.deferClose(L, L.Get(4), "(for state)")
			L.SetTop(3)
			return 3
		}),
		Defer: helper(func(L *lua.LState) int {
			v.deferClose(L, L.Get(1), L.Get(2).String())
			return 0
		}),
		Close: helper(v.closeDeferred),
		Try:   helper(v.try),
	}
}

// helper makes a function that does not appear in tracebacks. isHelper recognises it by its lack
// of an environment.
func helper(f lua.LGFunction) *lua.LFunction { return &lua.LFunction{IsG: true, GFunction: f} }

func isHelper(f *lua.LFunction) bool { return f.IsG && f.Env == nil }

func comparison(op syntax.Op, left, right int) *lua.LFunction {
	return helper(func(L *lua.LState) int { return pushBool(L, ordered(L, op, L.Get(left), L.Get(right))) })
}

func callersEnv(L *lua.LState) *lua.LTable {
	caller, _ := L.GetStack(1)
	return functionIn(L, caller).Env
}

func (v *VM) storeGlobal(L *lua.LState) int {
	name, env := L.Get(1), callersEnv(L)
	if warn := v.watched[name]; warn != nil && env == L.G.Global {
		v.watched[name] = nil
		warn(CallSite(L).At)
	}
	Set(L, env, name, L.Get(2))
	return 0
}

// concatenate is the .. operator on two or more operands. It works from the right, as Lua does,
// and joins each run of strings and numbers in one step.
func concatenate(L *lua.LState) int {
	for top := L.GetTop(); top > 1; top = L.GetTop() {
		var room [8]string
		texts := room[:0]
		first := top + 1
		for first > 1 && joinable(L.Get(first-1)) {
			first--
		}
		if first >= top {
			a, b := L.Get(top-1), L.Get(top)
			result, found := metamethod(L, syntax.Concat, a, b)
			if !found && !joinable(a) {
				panic(operandFailure("concatenate", a, top-2))
			} else if !found {
				panic(operandFailure("concatenate", b, top-1))
			}
			L.Pop(2)
			L.Push(result)
			continue
		}
		size := 0
		for i := first; i <= top; i++ {
			text := joinedText(L.Get(i))
			texts, size = append(texts, text), size+len(text)
		}
		if size > maxString {
			raiseAtOperator("string length overflow")
		}
		L.SetTop(first - 1)
		L.Push(lua.LString(strings.Join(texts, "")))
	}
	return 1
}

func joinable(value lua.LValue) bool {
	switch value.(type) {
	case lua.LString, lua.LNumber, wideInt, Pointer:
		return true
	}
	return false
}

func joinedText(value lua.LValue) string {
	if text, ok := toText(value); ok {
		return text
	}
	return value.String()
}

// construct makes the table that a shape describes. The keys and values that are not constant are
// on the stack from index next on.
func construct(L *lua.LState, shape *lower.Shape, next int) *lua.LTable {
	return fill(L, NewTable(shape.Items, shape.Fields), shape, next)
}

func fill(L *lua.LState, t *lua.LTable, shape *lower.Shape, next int) *lua.LTable {
	argument := func(constant lua.LValue) lua.LValue {
		if inner, ok := constant.(*lower.Shape); ok {
			return construct(L, inner, L.GetTop()+1)
		} else if constant != nil {
			return constant
		}
		next++
		return L.Get(next - 1)
	}
	for _, slot := range shape.Slots {
		rawStore(t, argument(slot.Key), argument(slot.Value))
	}
	for index := shape.Rest; next <= L.GetTop(); index++ {
		t.RawSetInt(int(index), argument(nil))
	}
	return t
}

// fold implements lower.Helpers.Fold. It lets a long chain of operations run as a chain of calls,
// which needs a fixed number of registers.
func fold(L *lua.LState) int {
	value := L.Get(1)
	var step *lua.LFunction
	step = helper(func(L *lua.LState) int {
		if L.GetTop() == 0 {
			return push(L, value)
		}
		operation := L.Get(1).(*lua.LFunction)
		L.Replace(1, value)
		operation.GFunction(L)
		value = L.Get(-1)
		return push(L, step)
	})
	return push(L, step)
}
