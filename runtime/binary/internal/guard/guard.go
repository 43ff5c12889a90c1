// Package guard keeps a damaged or changing file from crashing gtr.
//
// Libraries panic on some malformed data. Reading a mapped file also faults once the file has
// been truncated, as cp does when it overwrites one. This package turns both into an error, by
// recovering from the panic. It imports only the standard library.
package guard

import (
	"errors"
	"runtime/debug"
	"sync"
)

// ErrDamaged is the error for a read that panicked or faulted.
var ErrDamaged = errors.New("it is damaged, or it changed while gtr read it")

// Recover protects the rest of the calling function, when used as `defer guard.Recover(&err)()`.
// After a panic or a memory fault, the function returns with ErrDamaged in err, which may be nil.
// The protection does not extend to other goroutines.
func Recover(err *error) func() {
	before := debug.SetPanicOnFault(true)
	return func() {
		debug.SetPanicOnFault(before)
		if recover() != nil && err != nil {
			*err = ErrDamaged
		}
	}
}

// Call calls read under protection.
func Call[T any](read func() (T, error)) (_ T, err error) {
	defer Recover(&err)()
	return read()
}

// Once is sync.OnceValue under protection. If read fails, its result is the zero value, so a
// damaged part of a file looks like a missing one.
func Once[T any](read func() T) func() T {
	return sync.OnceValue(func() T {
		defer Recover(nil)()
		return read()
	})
}
