package builtin

// This file has the helpers with which table.go is written.

import "strings"

// The types that many rows use.
const (
	anything    Type = "any"
	boolean     Type = "boolean"
	integer     Type = "integer"
	number      Type = "number"
	text        Type = "string"
	function    Type = "function"
	table       Type = "table"
	cValue      Type = "gtr.C"
	aggregation Type = "gtr.Aggregation"
	orNil       Type = "|nil"
)

func declare(name string, side Side, doc string, forms ...Form) Builtin {
	signatures := make([]string, len(forms))
	for i, form := range forms {
		signatures[i] = form.String()
	}
	return Builtin{Name: name, Side: side, Forms: forms, Signature: strings.Join(signatures, " | "), Doc: doc}
}

func onHost(name string, form Form, doc string) Builtin   { return declare(name, Host, doc, form) }
func inProbes(name string, form Form, doc string) Builtin { return declare(name, Probe, doc, form) }
func anywhere(name string, form Form, doc string) Builtin { return declare(name, Both, doc, form) }

func inLibrary(name string, form Form, doc string) Builtin {
	b := anywhere(name, form, doc)
	b.Standard = true
	return b
}

func takes(params ...Param) Form { return Form{Params: params} }

func (f Form) gives(results ...Type) Form {
	f.Results = results
	return f
}

func required(name string, t Type) Param { return Param{Name: name, Type: t} }
func optional(name string, t Type) Param { return Param{Name: name, Type: t, Optional: true} }
func variadic(name string, t Type) Param { return Param{Name: name, Type: t, Variadic: true} }

// size is an optional constant from 1 to limit. The compiler needs it to lay out memory.
func size(name string, limit int64) Param {
	return Param{Name: name, Type: integer, Optional: true, Limit: limit}
}

func (p Param) orElse(value Constant) Param {
	p.Default = value
	return p
}

func (p Param) shownAs(text string) Param {
	p.Shown = text
	return p
}
