package vm

import lua "github.com/yuin/gopher-lua"

// maxNesting bounds protected calls and coroutines inside one another, as Lua's C stack does.
const maxNesting = 200

// A guard is how one protected call treats an error.
type guard struct {
	handler lua.LValue // xpcall's
	reports bool       // the error may reach the user, with its callers
	keeps   bool       // values that are to be closed stay open, as in a coroutine that died
}

// protect calls the function that lies under nargs arguments, and leaves its results in their place.
func (v *VM) protect(L *lua.LState, nargs int, g guard) *failure {
	t := v.thread
	if t.nesting >= maxNesting {
		L.Pop(nargs + 1)
		f := &failure{message: "C stack overflow"}
		f.settle(L, g.reports)
		return f
	}
	// If PCall found the stack full, it would lose eight frames and take minutes over a traceback.
	L.Push(v.nothing)
	L.Call(0, 0)

	mark := len(t.deferred)
	t.nesting++
	t.guard = g
	L.Insert(v.trampoline, L.GetTop()-nargs)
	err := L.PCall(nargs+1, lua.MultRet, nil)
	t.nesting--
	if err == nil {
		return nil
	}
	f := t.thrown
	t.thrown = nil
	if g.handler != nil && f.message == stackOverflow {
		f = v.handle(L, f, g.handler) // only now is there room
	}
	if f.fatal || g.keeps {
		return f
	}
	return v.closeAfter(L, t, mark, f, g)
}

// runProtected stands between PCall and its function, to see an error before the stack unwinds.
func (v *VM) runProtected(L *lua.LState) int {
	t := v.thread
	g := t.guard
	defer func() {
		thrown := recover()
		if thrown == nil {
			return
		}
		f := failureOf(L, thrown)
		f.settle(L, g.reports)
		if g.handler != nil && !f.fatal && f.message != stackOverflow {
			f = v.handle(L, f, g.handler)
		}
		t.thrown = f
		// Error closes the upvalues of the frames that are about to go.
		// With a traceback in place, PCall makes none, which would take quadratic time.
		L.Panic = func(*lua.LState) { panic(&lua.ApiError{Object: lua.LNil, StackTrace: "none"}) }
		L.Error(lua.LNil, 0)
	}()
	invoke(L, L.GetTop()-1, lua.MultRet)
	return L.GetTop()
}

// handle passes an error through xpcall's handler.
func (v *VM) handle(L *lua.LState, f *failure, handler lua.LValue) (handled *failure) {
	defer func() {
		if thrown := recover(); thrown != nil { // the stack had no room for protect itself
			handled = f
		}
	}()
	base := L.GetTop()
	give(L, handler, f.value)
	if failed := v.protect(L, 1, guard{handler: handler}); failed != nil {
		return failed
	}
	f.value = L.Get(base + 1)
	L.SetTop(base)
	return f
}

// mustCatch returns the error value of a failure that a script may catch, and lets any other go on.
func mustCatch(f *failure) lua.LValue {
	if f.fatal {
		panic(f)
	}
	return f.value
}

func (v *VM) pcall(L *lua.LState) int {
	checkAny(L, 1)
	return v.callCatching(L, guard{})
}

func (v *VM) xpcall(L *lua.LState) int {
	handler := CheckFunction(L, 2)
	L.Remove(2)
	return v.callCatching(L, guard{handler: handler})
}

func (v *VM) callCatching(L *lua.LState, g guard) int {
	if failed := v.protect(L, L.GetTop()-1, g); failed != nil {
		return give(L, lua.LFalse, mustCatch(failed))
	}
	L.Insert(lua.LTrue, 1)
	return L.GetTop()
}

func (v *VM) deferClose(L *lua.LState, value lua.LValue, name string) {
	if lua.LVAsBool(value) && L.GetMetaField(value, "__close") == lua.LNil {
		raiseAtOperator("variable '" + name + "' got a non-closable value")
	}
	v.thread.deferred = append(v.thread.deferred, value)
}

func (t *thread) popDeferred() lua.LValue {
	last := len(t.deferred) - 1
	value := t.deferred[last]
	t.deferred[last], t.deferred = nil, t.deferred[:last]
	return value
}

// closeDeferred closes values as their scope ends without an error.
func (v *VM) closeDeferred(L *lua.LState) int {
	for range int(L.Get(1).(lua.LNumber)) {
		if value := v.thread.popDeferred(); lua.LVAsBool(value) {
			apply(L, L.GetMetaField(value, "__close"), value, lua.LNil)
		}
	}
	return L.GetTop() - 1
}

// closeAfter closes t's deferred values above mark after the error f, which may
// be nil, and returns the last error.
func (v *VM) closeAfter(L *lua.LState, t *thread, mark int, f *failure, g guard) *failure {
	for base := L.GetTop(); len(t.deferred) > mark && (f == nil || !f.fatal); L.SetTop(base) {
		value, problem := t.popDeferred(), lua.LNil
		if lua.LVIsFalse(value) {
			continue
		}
		if f != nil {
			problem = f.value
		}
		give(L, L.GetMetaField(value, "__close"), value, problem)
		if failed := v.protect(L, 2, g); failed != nil {
			f = failed
		}
	}
	return f
}
