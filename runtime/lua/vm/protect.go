package vm

import lua "github.com/yuin/gopher-lua"

// maxNesting limits how deeply protected calls and coroutines nest, as the C stack does in
// standard Lua.
const maxNesting = 200

// An errorPolicy says how one protected call treats an error.
type errorPolicy struct {
	handler        lua.LValue // xpcall's message handler, or nil
	wantsTraceback bool       // the error may reach the user, so record its callers
	// leavesOpen keeps the frames, and does not close the to-be-closed values, as in a coroutine that
	// has died.
	leavesOpen bool
}

// protect calls the value that is below nargs arguments on the stack, and leaves its results in
// their place. If the call raises an error, protect returns it.
func (t *thread) protect(nargs int, policy errorPolicy) *failure {
	L := t.state
	if function, ok := L.Get(-nargs - 1).(*lua.LFunction); !ok || !IsLua(function) {
		L.Insert(t.vm.invoker, L.GetTop()-nargs)
		nargs++
	}
	if t.nesting >= maxNesting {
		L.Pop(nargs + 1)
		f := &failure{message: "C stack overflow"}
		f.locate(t, policy.wantsTraceback)
		return f
	}
	frame, mark, unyieldable := t.frame, len(t.deferred), t.unyieldable
	t.nesting++
	err := L.PCall(nargs, lua.MultRet, nil)
	if err == nil {
		t.nesting--
		return nil
	}
	// gopher-lua has dropped its own frames, but gtr's still show where the error was raised.
	f := failureOf(err)
	f.locate(t, policy.wantsTraceback)
	if policy.handler != nil && !f.fatal {
		f = t.handle(f, policy.handler)
	}
	t.nesting, t.unyieldable = t.nesting-1, unyieldable
	if policy.leavesOpen {
		return f
	}
	if t.frame = frame; f.fatal {
		return f
	}
	return t.closeAfter(mark, f, policy)
}

// invokeFirst calls its first argument with the others. It is what PCall calls in place of anything
// but a Lua function, which needs Invoke.
func invokeFirst(L *lua.LState) int {
	Invoke(L, L.GetTop()-1, lua.MultRet)
	return L.GetTop()
}

// protectInline is protect for a part of the Lua function that is running in f.
func (t *thread) protectInline(f *frame, part func()) *failure {
	// The part runs in a new frame of gopher-lua's, and may need the function's "..." there.
	L := t.state
	count := len(f.closure.proto.params) + max(f.varargs, 0)
	L.Push(&lua.LFunction{IsG: true, GFunction: func(*lua.LState) int { part(); return 0 }})
	for i := range count {
		L.Push(L.Get(i + 1))
	}
	return t.protect(count, errorPolicy{wantsTraceback: true})
}

// handle passes an error through xpcall's handler.
func (t *thread) handle(f *failure, handler lua.LValue) *failure {
	L, size := t.state, t.size
	base := L.GetTop()
	t.size = t.usualSize + handlerReserve
	t.unyieldable++
	failed := t.protect(push(L, handler, f.value)-1, errorPolicy{handler: handler})
	if t.size = size; failed != nil {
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
		panic(f.thrown())
	}
	return f.value
}

func pcall(L *lua.LState) int {
	checkAny(L, 1)
	return callCatching(L, errorPolicy{})
}

func xpcall(L *lua.LState) int {
	handler := CheckFunction(L, 2)
	L.Remove(2)
	return callCatching(L, errorPolicy{handler: handler})
}

func callCatching(L *lua.LState, policy errorPolicy) int {
	if failed := threadOf(L).protect(L.GetTop()-1, policy); failed != nil {
		return push(L, lua.LFalse, mustCatch(failed))
	}
	L.Insert(lua.LTrue, 1)
	return L.GetTop()
}

func (t *thread) popDeferred() lua.LValue {
	last := len(t.deferred) - 1
	value := t.deferred[last]
	t.deferred[last], t.deferred = nil, t.deferred[:last]
	return value
}

// closeAfter closes to-be-closed values until mark of them are left. Each __close method gets the
// current error, which starts as f and may be nil. An error in one of them replaces it, and the last
// is returned.
func (t *thread) closeAfter(mark int, f *failure, policy errorPolicy) *failure {
	L := t.state
	for base := L.GetTop(); len(t.deferred) > mark && (f == nil || !f.fatal); L.SetTop(base) {
		value, problem := t.popDeferred(), lua.LNil
		if f != nil {
			problem = f.value
		}
		if failed := t.protect(push(L, metaField(L, value, "__close"), value, problem)-1, policy); failed != nil {
			f = failed
		}
	}
	return f
}
