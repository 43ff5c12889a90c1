package vm

import (
	"errors"
	"runtime"
	"sync"

	lua "github.com/yuin/gopher-lua"
)

// The limits of a coroutine.
const (
	maxCoroutineDepth = 10_000
	maxCoroutineStack = 1 << 18
)

// A thread is the main thread or a coroutine. Each coroutine has a goroutine, since
// gopher-lua's own cannot yield across pcall, a metamethod or any Go function.
type thread struct {
	state *lua.LState
	// deferred has the to-be-closed values that are in scope, innermost last.
	deferred []lua.LValue
	nesting  int         // how many protected calls and coroutines enclose the running code
	policy   errorPolicy // passed from protect to runProtected
	thrown   *failure    // passed from runProtected back to protect

	status status
	body   lua.LValue // the coroutine's function; nil once it has started
	// A send on handoff passes control to the coroutine's goroutine, or back from it. values has
	// the arguments or results that go along.
	handoff   chan struct{}
	values    []lua.LValue
	cancelled bool     // the coroutine is being closed, so yield must unwind its stack
	failed    *failure // the error that ended it
}

type status string

const (
	suspended status = "suspended"
	running   status = "running"
	normal    status = "normal"
	dead      status = "dead"
)

// A coroutine is the Lua value that refers to a thread. The thread's goroutine holds no pointer to
// it, so the garbage collector notices when the script drops it, and the goroutine can then be
// ended.
type coroutine struct {
	*thread
	id int
}

func (c *coroutine) String() string     { return "thread: " + address(c) }
func (*coroutine) Type() lua.LValueType { return lua.LTThread }

type coroutines struct {
	main, current *coroutine
	started       map[int]*thread // those that have a goroutine, by id
	lastID        int
	dropped       *idQueue // those that the garbage collector has found unreachable
}

// An idQueue passes ids from the goroutine that runs the garbage collector's cleanups to the VM's.
type idQueue struct {
	mutex sync.Mutex
	ids   []int
}

func (q *idQueue) add(id int) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.ids = append(q.ids, id)
}

func (q *idQueue) take() (ids []int) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	ids, q.ids = q.ids, nil
	return ids
}

var errStopped = errors.New("the coroutine was closed")

func (v *VM) openCoroutine() {
	v.thread.status = running
	main := &coroutine{thread: v.thread}
	v.coroutines = coroutines{main: main, current: main, started: map[int]*thread{}, dropped: &idQueue{}}
	v.module("coroutine", library{
		"create": func(L *lua.LState) int { return push(L, newCoroutine(L)) },
		"wrap":   v.wrap,
		"yield":  v.yield,
		"close":  v.closeCoroutine,
		"status": func(L *lua.LState) int { return pushString(L, string(checkCoroutine(L).status)) },
		"resume": func(L *lua.LState) int {
			results, failed := v.resume(checkCoroutine(L), popFrom(L, 2))
			if failed != nil {
				return push(L, lua.LFalse, mustCatch(failed))
			}
			return push(L, lua.LTrue) + push(L, results...)
		},
		"running": func(L *lua.LState) int {
			return push(L, v.coroutines.current, lua.LBool(v.coroutines.current == main))
		},
		"isyieldable": func(L *lua.LState) int {
			if L.GetTop() > 0 {
				return pushBool(L, checkCoroutine(L) != main)
			}
			return pushBool(L, v.coroutines.current != main)
		},
	})
}

func checkCoroutine(L *lua.LState) *coroutine { return check[*coroutine](L, 1, "thread") }

func newCoroutine(L *lua.LState) *coroutine {
	return &coroutine{thread: &thread{status: suspended, body: CheckFunction(L, 1)}}
}

// resume runs a coroutine until it yields or ends.
func (v *VM) resume(c *coroutine, args []lua.LValue) ([]lua.LValue, *failure) {
	refuse := func(message string) ([]lua.LValue, *failure) {
		return nil, &failure{value: lua.LString(message), level: 1}
	}
	switch {
	case c.status == dead:
		return refuse("cannot resume dead coroutine")
	case c.status != suspended:
		return refuse("cannot resume non-suspended coroutine")
	case v.thread.nesting >= maxNesting-1:
		return refuse("C stack overflow")
	case c.body != nil:
		v.start(c)
	}
	resumer := v.coroutines.current
	v.coroutines.current, c.values = c, args
	v.switchTo(c.thread)
	v.coroutines.current = resumer
	if c.status == dead {
		delete(v.coroutines.started, c.id)
	}
	results := c.values
	c.values = nil
	return results, c.failed
}

// switchTo runs a coroutine's goroutine, and waits until it passes control back.
func (v *VM) switchTo(t *thread) {
	resumer := v.thread
	v.thread, t.status, resumer.status = t, running, normal
	t.handoff <- struct{}{}
	<-t.handoff
	v.thread, resumer.status = resumer, running
}

// start creates a coroutine's goroutine. It first ends those of the coroutines that the script has
// dropped.
func (v *VM) start(c *coroutine) {
	for _, id := range v.coroutines.dropped.take() {
		v.stop(id)
	}
	v.coroutines.lastID++
	t, body := c.thread, c.body
	c.id, t.body, t.handoff, t.nesting = v.coroutines.lastID, nil, make(chan struct{}), v.thread.nesting
	t.state = v.newState()
	v.coroutines.started[c.id] = t
	runtime.AddCleanup(c, v.coroutines.dropped.add, c.id)
	go func() {
		<-t.handoff
		L := t.state
		t.failed = v.protect(L, push(L, body)+push(L, t.values...)-1, errorPolicy{wantsTraceback: true, leavesOpen: true})
		t.status, t.values, t.state = dead, popFrom(L, 1), nil
		t.handoff <- struct{}{}
	}()
}

func (v *VM) newState() *lua.LState {
	// NewThread copies its stack sizes and its context from the state that it is called on, so
	// call it on a dummy state that has a coroutine's sizes.
	model := lua.LState{G: v.L.G, Env: v.L.Env, Options: lua.Options{
		CallStackSize: maxCoroutineDepth, MinimizeStackMemory: true,
		RegistrySize: 64, RegistryGrowStep: 1024, RegistryMaxSize: maxCoroutineStack,
	}}
	L, _ := model.NewThread()
	L.SetContext(v.L.Context())
	return L
}

// stop ends the goroutine of a suspended coroutine, without running any more of its Lua code.
func (v *VM) stop(id int) {
	if t := v.coroutines.started[id]; t != nil {
		delete(v.coroutines.started, id)
		t.cancelled = true
		v.switchTo(t)
		t.failed = nil
	}
}

func (v *VM) yield(L *lua.LState) int {
	t := v.thread
	if t == v.coroutines.main.thread {
		panic(&failure{value: lua.LString("attempt to yield from outside a coroutine"), level: 1})
	}
	if !t.cancelled {
		t.status, t.values = suspended, popFrom(L, 1)
		t.handoff <- struct{}{}
		<-t.handoff
	}
	if t.cancelled {
		Unwind(L, errStopped)
	}
	return push(L, t.values...)
}

// finish ends a coroutine that is suspended or dead, and closes its to-be-closed variables.
func (v *VM) finish(L *lua.LState, c *coroutine) *failure {
	v.stop(c.id)
	failed := c.failed
	c.status, c.body, c.failed = dead, nil, nil
	return v.closeAfter(L, c.thread, 0, failed, errorPolicy{wantsTraceback: true})
}

func (v *VM) closeCoroutine(L *lua.LState) int {
	c := checkCoroutine(L)
	if c.status == running || c.status == normal {
		Errorf(L, "cannot close a %s coroutine", c.status)
	}
	if failed := v.finish(L, c); failed != nil {
		return push(L, lua.LFalse, mustCatch(failed))
	}
	return push(L, lua.LTrue)
}

func (v *VM) wrap(L *lua.LState) int {
	c := newCoroutine(L)
	return push(L, L.NewFunction(func(L *lua.LState) int {
		results, failed := v.resume(c, popFrom(L, 1))
		if failed == nil {
			return push(L, results...)
		}
		if c.failed == failed {
			failed = v.finish(L, c)
		}
		if text, ok := failed.value.(lua.LString); ok {
			if caller, _ := frameAt(L, 1); caller.source != nil {
				if failed.message == "" {
					failed.message = string(text)
				}
				failed.value = lua.LString(caller.place()) + text
			}
		}
		panic(failed)
	}))
}
