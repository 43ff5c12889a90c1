package repl

import (
	"sync"
	"time"
)

// send passes work to the session's goroutine. It returns false if the session has ended.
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

// do runs work on the session's goroutine and waits for it. If Ctrl-C is pressed meanwhile, it interrupts the work
// and returns false.
func (r *REPL) do(work func()) bool {
	j := r.submit(work)
	if r.input.Await(j.done) {
		return true
	}
	r.interrupt(j)
	return false
}

// stuckAfter is how long, after Ctrl-C, a running handler may delay a job before it is interrupted too.
const stuckAfter = time.Second

// interrupt stops a job's Lua code, and waits until the job is done. While the job has not started, the Lua code
// that is running is a handler's, which is interrupted only after stuckAfter. The interrupt is repeated, because it
// has no effect if it comes before the Lua code has begun.
func (r *REPL) interrupt(j *job) {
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
