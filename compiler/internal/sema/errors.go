package sema

import "gtr/dsl/diag"

// A failure is the panic that carries an error in the script. The nearest call of attempt
// recovers from it, so the checker's functions need not pass errors up.
type failure struct{ error }

// attempt runs check, and returns the error if it fails.
func attempt(check func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.error
		default:
			panic(r)
		}
	}()
	check()
	return nil
}

// fail ends the checking with an error in the script.
func fail(at diag.Span, hint, format string, args ...any) {
	panic(failure{diag.Errorf(at, format, args...).WithHint(hint)})
}

// check fails with err, unless that is nil. An error in the script that has no position yet is
// given at.
func check(at diag.Span, err error) {
	if problem, ok := err.(*diag.Error); ok && problem.At.File == nil { //nolint:errorlint // a wrapped one has its own words
		placed := *problem
		placed.At, err = at, &placed
	}
	if err != nil {
		panic(failure{err})
	}
}
