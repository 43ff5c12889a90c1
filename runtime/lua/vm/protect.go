package vm

import lua "github.com/yuin/gopher-lua"

// maxNesting limits how deeply protected calls and coroutines nest, as the C stack does in
// standard Lua.
const maxNesting = 200

// An errorPolicy says how one protected call treats an error.
type errorPolicy struct {
	handler        lua.LValue // xpcall's message handler, or nil
	wantsTraceback bool       // the error may reach the user, so record its callers
	leavesOpen     bool       // do not close the to-be-closed values, as in a coroutine that died
}

// protect calls the function that is below nargs arguments on the stack, and leaves its results in
// their place. If the call raises an error, protect returns it.
func (v *VM) protect(L *lua.LState, nargs int, policy errorPolicy) *failure {
	t := v.thread
	if t.nesting >= maxNesting {
		L.Pop(nargs + 1)
		f := &failure{message: "C stack overflow"}
		f.locate(L, policy.wantsTraceback)
		return f
	}
	// Call an empty function first, so that a full stack overflows here. If it overflowed inside
	// PCall, gopher-lua would lose eight frames and spend minutes on a traceback.
	L.Push(v.noop)
	L.Call(0, 0)

	mark := len(t.deferred)
	t.nesting++
	t.policy = policy
	L.Insert(v.trampoline, L.GetTop()-nargs)
	err := L.PCall(nargs+1, lua.MultRet, nil)
	t.nesting--
	if err == nil {
		return nil
	}
	f := t.thrown
	t.thrown = nil
	if policy.handler != nil && f.message == stackOverflow {
		f = v.handle(L, f, policy.handler) // the handler could not run until the stack had unwound
	}
	if f.fatal || policy.leavesOpen {
		return f
	}
	return v.closeAfter(L, t, mark, f, policy)
}

// runProtected is the function that PCall calls. It calls the real one, and so sees an error while
// the Lua stack is still intact.
func (v *VM) runProtected(L *lua.LState) int {
	t := v.thread
	policy := t.policy
	defer func() {
		thrown := recover()
		if thrown == nil {
			return
		}
		f := failureOf(L, thrown)
		f.locate(L, policy.wantsTraceback)
		if policy.handler != nil && !f.fatal && f.message != stackOverflow {
			f = v.handle(L, f, policy.handler)
		}
		t.thrown = f
		// Raise the error again through L.Error, which closes the upvalues of the frames that are
		// being unwound. The dummy traceback keeps PCall from making its own, which takes
		// quadratic time.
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
	push(L, handler, f.value)
	if failed := v.protect(L, 1, errorPolicy{handler: handler}); failed != nil {
		return failed
	}
	f.value = L.Get(base + 1)
	L.SetTop(base)
	return f
}

// mustCatch returns a failure's Lua value. If scripts may not catch the failure, it raises it
// again.
func mustCatch(f *failure) lua.LValue {
	if f.fatal {
		panic(f)
	}
	return f.value
}

func (v *VM) pcall(L *lua.LState) int {
	checkAny(L, 1)
	return v.callCatching(L, errorPolicy{})
}

func (v *VM) xpcall(L *lua.LState) int {
	handler := CheckFunction(L, 2)
	L.Remove(2)
	return v.callCatching(L, errorPolicy{handler: handler})
}

func (v *VM) callCatching(L *lua.LState, policy errorPolicy) int {
	if failed := v.protect(L, L.GetTop()-1, policy); failed != nil {
		return push(L, lua.LFalse, mustCatch(failed))
	}
	L.Insert(lua.LTrue, 1)
	return L.GetTop()
}

// deferClose registers the value of a to-be-closed variable.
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

// closeDeferred closes to-be-closed values whose scope ends without an error.
func (v *VM) closeDeferred(L *lua.LState) int {
	for range int(L.Get(1).(lua.LNumber)) {
		if value := v.thread.popDeferred(); lua.LVAsBool(value) {
			apply(L, L.GetMetaField(value, "__close"), value, lua.LNil)
		}
	}
	return L.GetTop() - 1
}

// closeAfter closes t's to-be-closed values until mark of them are left. Each __close method gets
// the current error, which starts as f and may be nil. An error in one of them replaces it, and
// the last is returned.
func (v *VM) closeAfter(L *lua.LState, t *thread, mark int, f *failure, policy errorPolicy) *failure {
	for base := L.GetTop(); len(t.deferred) > mark && (f == nil || !f.fatal); L.SetTop(base) {
		value, problem := t.popDeferred(), lua.LNil
		if lua.LVIsFalse(value) {
			continue
		}
		if f != nil {
			problem = f.value
		}
		push(L, L.GetMetaField(value, "__close"), value, problem)
		if failed := v.protect(L, 2, policy); failed != nil {
			f = failed
		}
	}
	return f
}
