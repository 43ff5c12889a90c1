package object

import "gtr/dsl/diag"

// MaxOperations bounds the code of an object at each stage before it is optimised, and so
// the time and the memory of a compilation.
const MaxOperations = 1_000_000

// TooManyOperations is the error past that limit.
func TooManyOperations(at diag.Span) *diag.Error {
	return diag.Errorf(at, "the probes are too large: together they have more than %d operations", MaxOperations).
		WithHint("sites whose arguments differ each get a copy of the code; probe fewer sites, or do less at each")
}
