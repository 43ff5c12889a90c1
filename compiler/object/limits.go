package object

import "gtr/dsl/diag"

// MaxOperations bounds the size of an object's code at each stage before it is optimised. That
// bounds the time and the memory that a compilation takes.
const MaxOperations = 1_000_000

// TooManyOperations is the error past that limit.
func TooManyOperations(at diag.Span) *diag.Error {
	return diag.Errorf(at, "the probes are too large: together they have more than %d operations", MaxOperations).
		WithHint("sites whose arguments differ each get a copy of the code; probe fewer sites, or do less at each")
}
