package vm

import (
	"errors"
	"iter"
	"runtime"
	"sync"

	lua "github.com/yuin/gopher-lua"
)

// A suspension is the part of a thread that only a coroutine uses. Each coroutine runs on a
// goroutine, since gopher-lua's own coroutines cannot yield across a Go function. iter.Pull switches
// between them without Go's scheduler. The values that go along move from one stack to the other.
type suspension struct {
	status status
	body   lua.LValue // the coroutine's function; nil once it has started
	failed *failure   // the error that ended it

	resume func() (struct{}, bool)
	yield  func(struct{}) bool // returns false if the coroutine must unwind its stack
	cancel func()
}

type status uint8

const (
	suspended status = iota
	running
	normal
	dead
)

func (s status) String() string { return [...]string{"suspended", "running", "normal", "dead"}[s] }

// A coroutine is the Lua value that refers to a thread. The thread's goroutine holds no pointer to
// it, so the garbage collector notices when the script drops it, and the goroutine can then be
// ended.
type coroutine struct {
	*thread
	id      int
	cleanup runtime.Cleanup
}

func (c *coroutine) String() string     { return "thread: " + address(c) }
func (*coroutine) Type() lua.LValueType { return lua.LTThread }

type coroutines struct {
	main, current *coroutine
	started       map[int]*thread // those that have a goroutine, by id
	lastID        int
	dropped       *idQueue      // those that the garbage collector has found unreachable
	spare         []*lua.LState // the states of some that have ended, since a new one takes 20 KB
}

const maxSpareStates = 16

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
	v.thread.status, v.thread.unyieldable = running, 1
	main := &coroutine{thread: v.thread}
	v.coroutines = coroutines{main: main, current: main, started: map[int]*thread{}, dropped: &idQueue{}}
	v.module("coroutine", library{
		"create": func(L *lua.LState) int { return push(L, v.newCoroutine(L)) },
		"wrap":   v.wrap,
		"yield":  v.yield,
		"close":  v.closeCoroutine,
		"status": func(L *lua.LState) int { return pushString(L, checkCoroutine(L).status.String()) },
		"resume": func(L *lua.LState) int {
			if failed := v.resume(L, checkCoroutine(L), L.GetTop()-1); failed != nil {
				return push(L, lua.LFalse, mustCatch(failed))
			}
			L.Replace(1, lua.LTrue)
			return L.GetTop()
		},
		"running": func(L *lua.LState) int {
			return push(L, v.coroutines.current, lua.LBool(v.coroutines.current == main))
		},
		"isyieldable": func(L *lua.LState) int {
			if L.GetTop() > 0 {
				return pushBool(L, checkCoroutine(L).unyieldable == 0)
			}
			return pushBool(L, v.thread.unyieldable == 0)
		},
	})
}

func checkCoroutine(L *lua.LState) *coroutine { return check[*coroutine](L, 1, "thread") }

func (v *VM) newCoroutine(L *lua.LState) *coroutine {
	t := v.newThread(coroutineLimits)
	t.body = CheckFunction(L, 1)
	return &coroutine{thread: t}
}

// resume runs a coroutine until it yields or ends. Its results replace the nargs arguments on top of
// the stack.
func (v *VM) resume(L *lua.LState, c *coroutine, nargs int) *failure {
	refuse := func(message string) *failure { return &failure{value: lua.LString(message), level: 1} }
	switch {
	case c.status == dead:
		return refuse("cannot resume dead coroutine")
	case c.status != suspended:
		return refuse("cannot resume non-suspended coroutine")
	case v.thread.nesting >= maxNesting-1:
		return refuse("C stack overflow")
	case !c.hasRoom(uint64(nargs)):
		return refuse("too many arguments to resume")
	case c.body != nil:
		v.start(c)
	}
	L.XMoveTo(c.state, nargs)
	resumer := v.switchTo(c)
	c.resume()
	v.switchBack(resumer)
	c.state.XMoveTo(L, c.state.GetTop())
	if c.status == dead {
		v.retire(c)
	}
	return c.failed
}

// switchTo makes a coroutine the running one, and returns the one that was.
func (v *VM) switchTo(c *coroutine) (resumer *coroutine) {
	resumer = v.coroutines.current
	v.coroutines.current, v.thread, c.status, resumer.status = c, c.thread, running, normal
	return resumer
}

func (v *VM) switchBack(resumer *coroutine) {
	v.coroutines.current, v.thread, resumer.status = resumer, resumer.thread, running
}

// start creates a coroutine's goroutine. It first ends those of the coroutines that the script has
// dropped.
func (v *VM) start(c *coroutine) {
	for _, id := range v.coroutines.dropped.take() {
		v.stop(id)
	}
	v.coroutines.lastID++
	t := c.thread
	t.adopt(v.newState())
	t.state.Push(t.body)
	c.id, t.body, t.nesting = v.coroutines.lastID, nil, v.thread.nesting
	v.coroutines.started[c.id] = t
	c.cleanup = runtime.AddCleanup(c, v.coroutines.dropped.add, c.id)
	t.resume, t.cancel = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		t.failed = t.protect(t.state.GetTop()-1, errorPolicy{wantsTraceback: true, leavesOpen: true})
		t.status = dead
	})
}

func (v *VM) newState() *lua.LState {
	if spare := v.coroutines.spare; len(spare) > 0 {
		v.coroutines.spare = spare[:len(spare)-1]
		return spare[len(spare)-1]
	}
	// NewThread copies its stack sizes from the state that it is called on, so call it on a dummy
	// state that has a coroutine's sizes.
	model := lua.LState{G: v.L.G, Env: v.L.Env, Options: coroutineLimits.stateOptions(64, 4096)}
	L, _ := model.NewThread()
	return L
}

// retire frees what a coroutine no longer needs once its goroutine has ended.
func (v *VM) retire(c *coroutine) {
	delete(v.coroutines.started, c.id)
	c.cleanup.Stop()
	if c.failed == nil && c.state != nil && len(v.coroutines.spare) < maxSpareStates {
		v.coroutines.spare, c.state = append(v.coroutines.spare, c.state), nil
	}
}

// stop ends the goroutine of a suspended coroutine, without running any more of its Lua code.
func (v *VM) stop(id int) {
	if t := v.coroutines.started[id]; t != nil {
		delete(v.coroutines.started, id)
		t.cancel()
		t.failed = nil
	}
}

func (v *VM) yield(L *lua.LState) int {
	t := v.thread
	if t == v.coroutines.main.thread {
		panic((&failure{value: lua.LString("attempt to yield from outside a coroutine"), level: 1}).thrown())
	} else if t.unyieldable > 0 {
		panic((&failure{value: lua.LString("attempt to yield across a C-call boundary"), level: 1}).thrown())
	}
	if t.status = suspended; !t.yield(struct{}{}) {
		Unwind(L, errStopped)
	}
	return L.GetTop()
}

// finish ends a coroutine that is suspended or dead, and closes its to-be-closed variables.
func (v *VM) finish(c *coroutine) *failure {
	v.stop(c.id)
	failed := c.failed
	c.body, c.failed, c.frame = nil, nil, c.bottom
	if len(c.deferred) > 0 {
		c.nesting, c.unyieldable = v.thread.nesting, 1
		resumer := v.switchTo(c)
		failed = c.closeAfter(0, failed, errorPolicy{wantsTraceback: true})
		v.switchBack(resumer)
	}
	c.status, c.unyieldable = dead, 0
	v.retire(c)
	return failed
}

func (v *VM) closeCoroutine(L *lua.LState) int {
	c := checkCoroutine(L)
	if c.status == running || c.status == normal {
		Errorf(L, "cannot close a %s coroutine", c.status)
	}
	if failed := v.finish(c); failed != nil {
		return push(L, lua.LFalse, mustCatch(failed))
	}
	return push(L, lua.LTrue)
}

func (v *VM) wrap(L *lua.LState) int {
	c := v.newCoroutine(L)
	return push(L, L.NewFunction(func(L *lua.LState) int {
		failed := v.resume(L, c, L.GetTop())
		if failed == nil {
			return L.GetTop()
		}
		if c.failed == failed {
			failed = v.finish(c)
		}
		if text, ok := failed.value.(lua.LString); ok {
			if caller := v.thread.frameAt(1); caller != nil && caller.closure != nil {
				if failed.message == "" {
					failed.message = string(text)
				}
				failed.value = lua.LString(caller.at.place()) + text
			}
		}
		panic(failed.thrown())
	}))
}
