package symbol

import (
	"errors"
	"runtime/debug"
)

var errDamaged = errors.New("it is damaged, or it changed while gtr read it")

// guard is for `defer guard(&err)()`, around code that reads a traced program's
// file. Libraries panic on some damaged data, and a mapping faults once its file
// has been cut short, as cp does when it overwrites one. err may be nil.
func guard(err *error) func() {
	before := debug.SetPanicOnFault(true)
	return func() {
		debug.SetPanicOnFault(before)
		if recover() != nil && err != nil {
			*err = errDamaged
		}
	}
}

func guarded[T any](read func() (T, error)) (_ T, err error) {
	defer guard(&err)()
	return read()
}
