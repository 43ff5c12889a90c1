package vm

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"
)

// An interruption is what other goroutines want of the one that runs Lua.
type interruption struct {
	// wanted says that either of the others may be set. It is read at each instruction.
	wanted       atomic.Bool
	interrupted  atomic.Bool
	interjection atomic.Pointer[func()]
}

// Interrupt makes the Call that is under way, if any, return ErrInterrupted. That
// holds also while it waits for a file or a command.
func (v *VM) Interrupt() {
	v.interrupted.Store(true)
	v.wanted.Store(true)
}

// Interject has the VM's goroutine call do when it next runs or waits in Lua code,
// unless another interjection has taken its place by then.
func (v *VM) Interject(do func()) {
	v.interjection.Store(&do)
	v.wanted.Store(true)
}

// attend runs any interjection, and reports whether the Call is interrupted.
func (v *VM) attend() bool {
	v.wanted.Store(false)
	if do := v.interjection.Swap(nil); do != nil {
		(*do)()
	}
	if !v.interrupted.Load() {
		return false
	}
	v.wanted.Store(true)
	return true
}

func (v *VM) poll() {
	if v.wanted.Load() && v.attend() {
		panic(&failure{cause: ErrInterrupted, fatal: true})
	}
}

// An interrupter is the context that gopher-lua consults before each instruction.
type interrupter struct {
	context.Context
	vm *VM
}

func (c *interrupter) Done() <-chan struct{} {
	c.vm.poll()
	return nil
}

// pollInterval is how often a script that waits looks for an interrupt.
const pollInterval = 20 * time.Millisecond

// An outcome is that of a system call that may block for good, and that is
// therefore made on a goroutine of its own.
type outcome[T any] struct {
	value T
	err   error
}

func inBackground[T any](call func() (T, error)) <-chan outcome[T] {
	done := make(chan outcome[T], 1)
	go func() {
		value, err := call()
		done <- outcome[T]{value, err}
	}()
	return done
}

// await gives ErrInterrupted at an interrupt, which the next instruction then raises.
func await[T any](v *VM, done <-chan outcome[T]) (value T, err error) {
	for {
		select {
		case o := <-done:
			return o.value, o.err
		case <-time.After(pollInterval):
			if v.attend() {
				return value, ErrInterrupted
			}
		}
	}
}

// open waits for the other end of a named pipe only until an interrupt.
func (v *VM) open(path string, flags int) (*os.File, error) {
	return await(v, inBackground(func() (*os.File, error) { return os.OpenFile(path, flags, 0o666) }))
}

// A patientReader waits until an interrupt. What comes later goes to the next Read.
type patientReader struct {
	vm      *VM
	from    io.Reader
	pending <-chan outcome[[]byte]
	unread  []byte
}

func (r *patientReader) Read(data []byte) (n int, err error) {
	if len(r.unread) == 0 {
		if r.pending == nil {
			buffer := make([]byte, len(data))
			r.pending = inBackground(func() ([]byte, error) {
				n, err := r.from.Read(buffer)
				return buffer[:n], err
			})
		}
		if r.vm.attend() { // a device such as /dev/zero never makes it wait, and never ends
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

// A patientWriter waits until an interrupt.
type patientWriter struct {
	vm *VM
	to io.Writer
}

func (w patientWriter) Write(data []byte) (int, error) {
	data = bytes.Clone(data) // the write may outlast this call
	return await(w.vm, inBackground(func() (int, error) { return w.to.Write(data) }))
}
