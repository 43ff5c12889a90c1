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
	isComplete := metamethod(table, capture.ElsewhereField) != nil
	if isComplete && !isUnknownEverywhere(table, name.Value) || !isComplete && tested {
		return
	}
	hint := cmp.Or(diag.DidYouMean(name.Value, namesIn(table)), "if it may be missing, look it up outside the probe")
	fail(e.Key.Span(), hint, "%s has no '%s'", quote(e.Object.Span()), name.Value)
}

// checkComparedName refuses a comparison with a variable from outside the probe that is nil
// because its declaration misspells a constant, as in local E = linux.errno.ENOENTT. Host code
// may read such a name to test for it, so the mistake can only be caught here. A comparison with
// nil is such a test, and is allowed.
func (c *checker) checkComparedName(e syntax.Expr, t, other term) {
	name, isName := unparen(e).(*syntax.Name)
	if !isName || t.value != (known{}) || other.value == (known{}) || c.frame.scope.find(name.Var) != nil {
		return
	}
	field, isField := initialiserOf(name).(*syntax.Index)
	if !isField {
		return
	}
	key, isWritten := field.Key.(*syntax.String)
	table := c.moduleTable(field.Object)
	if !isWritten || table == nil || table.Get(capture.String(key.Value)) != nil {
		return
	}
	if isUnknownEverywhere(table, key.Value) {
		hint := cmp.Or(diag.DidYouMean(key.Value, namesIn(table)), "if it may be missing, test '"+name.Name+"' before comparing with it")
		fail(name.At, hint, "'%s' is nil, because %s has no '%s'", name.Name, quote(field.Object.Span()), key.Value)
	}
}

// initialiserOf follows locals that are never reassigned back to the expression that gave them
// their value. It returns any other expression as it is.
func initialiserOf(e syntax.Expr) syntax.Expr {
	for {
		name, isName := unparen(e).(*syntax.Name)
		if !isName || name.Var == nil || name.Var.Reassigned || name.Var.Initial == nil {
			return unparen(e)
		}
		e = name.Var.Initial
	}
}

// moduleTable returns the table that an expression of host code stands for, if it is a call of
// require with a written name, or a written field of one. Otherwise it returns nil.
func (c *checker) moduleTable(e syntax.Expr) *capture.Table {
	var found capture.Value
	switch e := initialiserOf(e).(type) {
	case *syntax.Index:
		if key, isWritten := e.Key.(*syntax.String); isWritten {
			if outer := c.moduleTable(e.Object); outer != nil {
				found = outer.Get(capture.String(key.Value))
			}
		}
	case *syntax.Call:
		function, isName := e.Func.(*syntax.Name)
		if isName && function.Name == "require" && function.Var == nil && len(e.Args) == 1 && c.probe.Module != nil {
			if module, isWritten := e.Args[0].(*syntax.String); isWritten {
				found = c.probe.Module(module.Value)
			}
		}
	}
	table, _ := found.(*capture.Table)
	return table
}

// isUnknownEverywhere reports whether a name that a table lacks is sure to be a mistake. That is
// so if the table lists the names that only other architectures have, and it is not among them.
func isUnknownEverywhere(table *capture.Table, name string) bool {
	elsewhere, isComplete := metamethod(table, capture.ElsewhereField).(capture.String)
	return isComplete && !slices.Contains(strings.Fields(string(elsewhere)), name)
}

// isLibrary reports whether e names one of the global tables of builtins, such as math.
func isLibrary(table *capture.Table, e syntax.Expr) bool {
	name, isName := e.(*syntax.Name)
	return isName && slices.ContainsFunc(table.Entries, func(entry capture.Entry) bool {
		function, isBuiltin := entry.Value.(capture.Builtin)
		return isBuiltin && strings.HasPrefix(string(function), name.Name+".")
	})
}
