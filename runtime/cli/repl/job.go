package repl

import (
	"sync"
	"time"
)

// send hands work to the session's goroutine, and reports whether that takes any more.
func (r *REPL) send(work func() error) bool {
	select {
	case r.requests <- work:
		return true
	case <-r.closed:
		return false
	}
}

// A job is work for the session's goroutine.
type job struct {
	done    chan struct{}
	mutex   sync.Mutex
	started bool
}

func (r *REPL) submit(work func()) *job {
	j := &job{done: make(chan struct{})}
	locked := func(change func()) {
		j.mutex.Lock()
		defer j.mutex.Unlock()
		change()
	}
	go func() {
		taken := r.send(func() error {
			locked(func() { j.started = true })
			defer locked(func() { close(j.done) })
			work()
			return nil
		})
		if !taken {
			close(j.done)
		}
	}()
	return j
}

// do runs work on the session's goroutine, and reports whether it ended with no Ctrl-C.
func (r *REPL) do(work func()) bool {
	j := r.submit(work)
	if r.input.Await(j.done) {
		return true
	}
	r.hurry(j)
	return false
}

// stuckAfter is how long after Ctrl-C a handler may keep a job waiting.
const stuckAfter = time.Second

// hurry interrupts a job's Lua until it is done, and no handler but one that is stuck.
// It repeats that, since an interrupt is lost on Lua that has not started yet.
func (r *REPL) hurry(j *job) {
	for since := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		j.mutex.Lock()
		select {
		case <-j.done:
			j.mutex.Unlock()
			return
		default:
		}
		if j.started || time.Since(since) > stuckAfter {
			r.VM.Interrupt()
			since = time.Now()
		}
		j.mutex.Unlock()
	}
}
