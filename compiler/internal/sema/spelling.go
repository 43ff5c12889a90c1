package sema

import (
	"cmp"
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// checkSpelling refuses a field name that a built-in table, such as math or linux.errno, does not
// have. The field would be nil, and code that compares with it would be dropped silently.
func (c *checker) checkSpelling(e *syntax.Index, table *capture.Table, tested bool) {
	name, isWritten := e.Key.(*syntax.String)
	if !isWritten || metamethod(table, capture.ConstantsField) == nil && !isLibrary(table, e.Object) {
		return
	}
	// If the table lists the names that only other architectures have, every valid name is known,
	// and any other is a mistake. Otherwise the script may test whether a name exists.
	elsewhere, isComplete := metamethod(table, capture.ElsewhereField).(capture.String)
	if isComplete && slices.Contains(strings.Fields(string(elsewhere)), name.Value) || !isComplete && tested {
		return
	}
	hint := cmp.Or(diag.DidYouMean(name.Value, namesIn(table)), "if it may be missing, look it up outside the probe")
	fail(e.Key.Span(), hint, "%s has no '%s'", quote(e.Object.Span()), name.Value)
}

// isLibrary reports whether e names one of the global tables of builtins, such as math.
func isLibrary(table *capture.Table, e syntax.Expr) bool {
	name, isName := e.(*syntax.Name)
	return isName && slices.ContainsFunc(table.Entries, func(entry capture.Entry) bool {
		function, isBuiltin := entry.Value.(capture.Builtin)
		return isBuiltin && strings.HasPrefix(string(function), name.Name+".")
	})
}
