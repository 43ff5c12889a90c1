package vm

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"
)

// An interruption holds the requests that other goroutines make of the one that runs Lua.
type interruption struct {
	// requested says that one of the other two may be set. It is checked at each call and each
	// turn of a loop, so that the usual case costs a single load.
	requested    atomic.Bool
	interrupted  atomic.Bool
	interjection atomic.Pointer[func()]
}

// Interrupt makes the Call that is under way, if any, return ErrInterrupted, even if it is waiting
// for a file or a command.
func (v *VM) Interrupt() {
	v.interrupted.Store(true)
	v.requested.Store(true)
}

// Interject makes the VM's goroutine call do at the next call or turn of a loop, or while Lua code waits.
// Only one such function can be pending: a later one replaces it.
func (v *VM) Interject(do func()) {
	v.interjection.Store(&do)
	v.requested.Store(true)
}

// checkInterrupt runs the function from Interject, if there is one, and reports whether the Call
// has been interrupted.
func (v *VM) checkInterrupt() bool {
	v.requested.Store(false)
	if do := v.interjection.Swap(nil); do != nil {
		(*do)()
	}
	if !v.interrupted.Load() {
		return false
	}
	v.requested.Store(true)
	return true
}

// poll handles pending requests, and raises ErrInterrupted if the Call has been interrupted.
func (v *VM) poll() {
	if v.requested.Load() {
		v.answer()
	}
}

// poll is the VM's poll, for a place in a Lua function.
func (f *frame) poll(at *site) {
	if f.thread.vm.requested.Load() {
		f.answerAt(at)
	}
}

func (f *frame) answerAt(at *site) {
	f.at = at
	f.thread.vm.answer()
}

func (v *VM) answer() {
	if v.checkInterrupt() {
		panic((&failure{cause: ErrInterrupted, fatal: true}).thrown())
	}
}

// pollInterval is how often a waiting script checks for an interrupt.
const pollInterval = 20 * time.Millisecond

// An asyncResult is the result of a system call that may block forever. Such a call is made on a
// goroutine of its own, so that an interrupt can abandon it.
type asyncResult[T any] struct {
	value T
	err   error
}

func inBackground[T any](call func() (T, error)) <-chan asyncResult[T] {
	done := make(chan asyncResult[T], 1)
	go func() {
		value, err := call()
		done <- asyncResult[T]{value, err}
	}()
	return done
}

// await waits for a result, or returns ErrInterrupted. The interrupt stays pending, so it is
// raised when the Go function returns.
func await[T any](v *VM, done <-chan asyncResult[T]) (value T, err error) {
	for {
		select {
		case o := <-done:
			return o.value, o.err
		case <-time.After(pollInterval):
			if v.checkInterrupt() {
				return value, ErrInterrupted
			}
		}
	}
}

// open opens a file. It can be interrupted, since opening a named pipe waits for the other end.
func (v *VM) open(path string, flags int) (*os.File, error) {
	return await(v, inBackground(func() (*os.File, error) { return os.OpenFile(path, flags, 0o666) }))
}

// An interruptibleReader is a reader whose Read returns early at an interrupt. The abandoned read
// goes on in the background, and the next Read gets its data.
type interruptibleReader struct {
	vm      *VM
	from    io.Reader
	pending <-chan asyncResult[[]byte]
	unread  []byte
}

func (r *interruptibleReader) Read(data []byte) (n int, err error) {
	if len(r.unread) == 0 {
		if r.pending == nil {
			buffer := make([]byte, len(data))
			r.pending = inBackground(func() ([]byte, error) {
				n, err := r.from.Read(buffer)
				return buffer[:n], err
			})
		}
		// await checks only when a read is slow. A device such as /dev/zero is never slow, and
		// never ends.
		if r.vm.checkInterrupt() {
			return 0, ErrInterrupted
		}
		if r.unread, err = await(r.vm, r.pending); !errors.Is(err, ErrInterrupted) {
			r.pending = nil
		}
	}
	n = copy(data, r.unread)
	r.unread = r.unread[n:]
	return n, err
}

// An interruptibleWriter is a writer whose Write returns early at an interrupt.
type interruptibleWriter struct {
	vm *VM
	to io.Writer
}

func (w interruptibleWriter) Write(data []byte) (int, error) {
	data = bytes.Clone(data) // the write may outlast this call
	return await(w.vm, inBackground(func() (int, error) { return w.to.Write(data) }))
}
