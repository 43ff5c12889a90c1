package vm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// maxCallers is how many callers a report names.
const maxCallers = 3

// report turns a failure that no script caught into the error that Call returns.
func (v *VM) report(f *failure) error {
	// An error inside one of the built-in modules is nearly always their caller's, so point at
	// that.
	traceback := slices.DeleteFunc(slices.Clone(f.traceback), func(s step) bool { return v.modules.builtin[s.span().File] })
	if len(traceback) == 0 {
		traceback = f.traceback
	}
	_, machine := errors.AsType[*diag.MachineError](f.cause)
	_, internal := errors.AsType[*diag.InternalError](f.cause)
	switch {
	case f.cause == ErrInterrupted && len(traceback) > 0: //nolint:errorlint // once wrapped, it has its place
		return fmt.Errorf("%s: %w", traceback[0].span(), f.cause)
	case f.fatal || machine || internal:
		return f.cause
	}
	report := diag.Error{Message: cmp.Or(f.message, v.describeValue(f.value)), Hint: f.hint}
	if problem, ok := errors.AsType[*diag.Error](f.cause); ok {
		if report = *problem; report.At.File != nil {
			return f.cause
		}
	}
	if len(traceback) == 0 {
		return &report
	}
	if report.At = traceback[0].span(); f.focus.File == report.At.File {
		report.At = f.focus
		report.Hint = cmp.Or(report.Hint, v.nilHint(f.nilExpr, traceback[0]))
	}
	callers := slices.CompactFunc(traceback, func(a, b step) bool { return a.node == b.node })[1:]
	for _, caller := range callers[:min(len(callers), maxCallers)] {
		report.Notes = append(report.Notes, diag.Note{At: caller.span(), Message: "called from here"})
	}
	return &report
}

// describeValue returns the message for an error that was raised with a value.
func (v *VM) describeValue(value lua.LValue) string {
	if text, ok := toText(value); ok {
		return text
	}
	if method := metaField(v.L, value, "__tostring"); method != lua.LNil {
		if results, failed := v.call(method, []lua.LValue{value}); failed == nil && len(results) > 0 {
			return results[0].String()
		}
	}
	return "(error object is a " + TypeName(value) + " value)"
}

// nilHint suggests what was meant by a global, or a field of a global table, that was nil.
func (v *VM) nilHint(e syntax.Expr, at step) string {
	switch e := e.(type) {
	case *syntax.Name:
		if e.Var != nil {
			return ""
		}
		locals := localsOf(at.in.proto.chunk.def)
		if i := slices.IndexFunc(locals, func(v *syntax.Variable) bool { return v.Name == e.Name }); i >= 0 {
			return fmt.Sprintf("the local '%s' on line %d is not in scope here", e.Name, locals[i].At.Line())
		}
		names := v.GlobalNames()
		for _, local := range locals {
			if local.At.Start < e.At.Start {
				names = append(names, local.Name)
			}
		}
		return cmp.Or(renamed[e.Name], diag.DidYouMean(e.Name, names), "nothing has been assigned to '"+e.Name+"'")
	case *syntax.Index:
		name, isName := e.Object.(*syntax.Name)
		key, isText := e.Key.(*syntax.String)
		if !isName || !isText || name.Var != nil {
			return ""
		}
		if t, ok := v.Global(name.Name).(*lua.LTable); ok {
			return cmp.Or(renamed[name.Name+"."+key.Value], diag.DidYouMean(key.Value, stringKeys(t)))
		}
	}
	return ""
}

// renamed has hints for the names of older Luas and of other languages.
var renamed = map[string]string{
	"unpack":      "Lua 5.4 calls it table.unpack",
	"loadstring":  "Lua 5.4 calls it load",
	"table.getn":  "the length of a table is #t",
	"sprintf":     "write string.format",
	"bit":         "Lua 5.4 has the operators & | ~ << and >>",
	"bit32":       "Lua 5.4 has the operators & | ~ << and >>",
	"json":        `load it first: local json = require("json")`,
	"linux":       `load it first: local linux = require("linux")`,
	"null":        "write nil",
	"NULL":        "write nil",
	"string.trim": `write s:match("^%s*(.-)%s*$")`,
}

func localsOf(chunk *syntax.Function) []*syntax.Variable {
	var locals []*syntax.Variable
	syntax.Walk(chunk, func(node syntax.Node) bool {
		locals = append(locals, declaredBy(node)...)
		return true
	})
	return locals
}

// declaredBy returns the variables of a local statement, or the parameters of a function.
func declaredBy(node syntax.Node) []*syntax.Variable {
	switch node := node.(type) {
	case *syntax.Local:
		return node.Vars
	case *syntax.LocalFunction:
		return []*syntax.Variable{node.Var}
	case *syntax.Function:
		return node.Params
	}
	return nil
}
