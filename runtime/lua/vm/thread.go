package vm

import (
	"context"

	lua "github.com/yuin/gopher-lua"
)

// A thread is the main thread or a coroutine.
type thread struct {
	// A thread is the context of its state, which is how a Go function finds it.
	context.Context
	vm    *VM
	state *lua.LState

	// frame is the innermost call. bottom stands for no call, and is the caller of the outermost.
	frame, bottom *frame
	// entering is set as Lua code calls a Lua function. That caller reads the results from the frame,
	// so a single one need not be boxed.
	entering *closure
	// arguments may be set with it. They are then not on the stack, and need not be boxed either.
	arguments []register
	stackLimits
	// deferred has the to-be-closed values that are in scope, innermost last.
	deferred    []lua.LValue
	nesting     int          // how many protected calls and coroutines enclose the running code
	unyieldable int          // how many of the calls under way cannot be suspended
	scratch     []lua.LValue // see setAside

	suspension
}

// stackLimits bound a thread's calls. As in Lua, each call takes some of a stack, which is measured
// in values. Here the real resource is Go's stack, of which such a value stands for about 250 bytes.
type stackLimits struct {
	// size is more than usualSize only while xpcall's handler runs.
	size, usualSize int
	// leastCost is what any call takes, which bounds the number of gopher-lua's frames.
	leastCost int
}

var (
	mainLimits      = stackLimits{usualSize: 1_000_000, leastCost: 5}
	coroutineLimits = stackLimits{usualSize: 260_000, leastCost: 26}
)

const (
	// goCallCost is what a call of a Go function takes, apart from its arguments.
	goCallCost = 8
	// handlerReserve is the extra stack that xpcall's handler gets, so that it can run after an
	// overflow.
	handlerReserve = 5000
)

// stateOptions makes gopher-lua's limits looser than these, so that its own errors never occur.
func (l stackLimits) stateOptions(values, growth int) lua.Options {
	return lua.Options{
		SkipOpenLibs: true, IncludeGoStackTrace: true, MinimizeStackMemory: true,
		CallStackSize: (l.usualSize+handlerReserve)/l.leastCost + 2*lua.FramesPerSegment,
		RegistrySize:  values, RegistryGrowStep: growth, RegistryMaxSize: 8 * mainLimits.usualSize,
	}
}

func (v *VM) newThread(limits stackLimits) *thread {
	t := &thread{Context: context.Background(), vm: v, stackLimits: limits}
	t.size, t.bottom = limits.usualSize, &frame{thread: t}
	t.frame = t.bottom
	return t
}

func (t *thread) adopt(L *lua.LState) {
	t.state = L
	L.SetContext(t)
}

func threadOf(L *lua.LState) *thread { return L.Context().(*thread) }

// A frame is one call under way. It has what gopher-lua's own frame has no place for. A thread keeps
// its frames for later calls, so a call allocates nothing.
type frame struct {
	// slots has a Lua function's locals, and above them its temporary values.
	slots   []register
	thread  *thread
	closure *closure       // nil for a Go function
	native  *lua.LFunction // the Go function
	at      *site          // the operation that is running; set only before one that can fail or call

	caller, callee *frame
	used           int // how much of the stack is in use, this call included
	varargs        int // how many there are; they stay on gopher-lua's stack, after the parameters
	// A return statement leaves its values as a spread does.
	result     register
	results    int
	isTailCall bool
}

func (t *thread) pushFrame(cost int) *frame {
	caller := t.frame
	if caller.callee == nil {
		caller.callee = &frame{thread: t, caller: caller}
	}
	f := caller.callee
	f.charge(cost)
	t.frame = f
	return f
}

func (t *thread) pushGoFrame(function *lua.LFunction, nargs int) *frame {
	f := t.pushFrame(goCallCost + nargs)
	f.closure, f.native, f.isTailCall = nil, function, false
	return f
}

func (f *frame) charge(cost int) {
	if f.used = f.caller.used + max(cost, f.thread.leastCost); f.used > f.thread.size {
		panic(errStackOverflow())
	}
}

// hasRoom reports whether a Go function may push that many values.
func (t *thread) hasRoom(values uint64) bool { return values < uint64(max(t.size-t.frame.used, 0)) }

// releaseFrames lets the garbage collector have what finished calls have left in their frames.
func (t *thread) releaseFrames() {
	const mostKept = 200
	for f, count := t.frame.callee, 0; f != nil && f.used != 0; f, count = f.callee, count+1 {
		clear(f.slots)
		f.closure, f.native, f.result, f.used = nil, nil, register{}, 0
		if count == mostKept {
			f.callee = nil
		}
	}
}

// invoke calls callee, which is below nargs arguments on the stack.
func (t *thread) invoke(callee lua.LValue, nargs, nresults int) {
	function, ok := callee.(*lua.LFunction)
	if !ok {
		function, nargs = t.followCall(callee, nargs)
	}
	if IsLua(function) {
		t.state.Call(nargs, nresults)
		return
	}
	f := t.pushGoFrame(function, nargs)
	t.state.Call(nargs, nresults)
	t.frame = f.caller
	t.vm.poll()
}

// followCall puts __call metamethods below a value on the stack until it reaches a function. It
// returns that, and the new number of arguments.
func (t *thread) followCall(callee lua.LValue, nargs int) (*lua.LFunction, int) {
	L := t.state
	for slot := L.GetTop() - nargs; t.hasRoom(uint64(nargs)); {
		method := fieldOf(t.vm.metatableOf(callee), "__call")
		if isNil(method) {
			panic(operandFailure("call", callee, calledOperand).thrown())
		}
		L.Insert(method, slot)
		if function, ok := method.(*lua.LFunction); ok {
			return function, nargs + 1
		}
		t.vm.poll()
		callee, nargs = method, nargs+1
	}
	panic(errStackOverflow())
}

// apply calls a value, and returns its first result.
func (t *thread) apply(callee lua.LValue, args ...lua.LValue) lua.LValue {
	L := t.state
	if c := callFree(callee); c != nil {
		var room [3]register
		unboxed := room[:0]
		for _, arg := range args {
			unboxed = append(unboxed, unbox(arg))
		}
		return t.first(t.runInPlace(c, unboxed)).box()
	}
	L.Push(callee)
	t.invoke(callee, push(L, args...), 1)
	return pop(L)
}

// apply is for a library function that calls back into a script. As in Lua, that cannot yield.
func apply(L *lua.LState, callee lua.LValue, args ...lua.LValue) lua.LValue {
	t := threadOf(L)
	t.unyieldable++
	result := t.apply(callee, args...)
	t.unyieldable--
	return result
}

// Invoke calls the value that is below nargs arguments on the stack. Go code must use it in place of
// L.Call, which knows neither gtr's frames nor its metatables.
func Invoke(L *lua.LState, nargs, nresults int) { threadOf(L).invoke(L.Get(-nargs-1), nargs, nresults) }

// applyFor calls the first value of call with the others, and returns exactly count results.
func applyFor(L *lua.LState, count int, call ...lua.LValue) []lua.LValue {
	Invoke(L, push(L, call...)-1, count)
	return popFrom(L, L.GetTop()-count+1)
}
