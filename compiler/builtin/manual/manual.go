// Package manual generates text from the table of builtins: the REPL's help, the reference
// page, the definitions for an editor, and luacheck's list of globals. Of gtr it imports
// only package builtin.
//
// The reference page and luacheck's list are files in the repository. A test fails if they
// are out of date, and go generate rewrites them.
//
//go:generate go test . -run Current -update
package manual

import (
	"fmt"
	"slices"
	"strings"

	"gtr/compiler/builtin"
)

// Where says in words where a builtin may be called.
func Where(side builtin.Side) string {
	return map[builtin.Side]string{builtin.Probe: "probes", builtin.Host: "host code", builtin.Both: "probes and host code"}[side]
}

// Forms returns each way to call a builtin, as its name and its parameters.
func Forms(b builtin.Builtin) (forms []string) {
	for _, form := range b.Forms {
		forms = append(forms, b.Name+form.String())
	}
	return forms
}

// Topics lists the names that Help can describe.
func Topics() (names []string) {
	for _, b := range builtin.All() {
		names = append(names, b.Name)
	}
	return names
}

// Help describes a builtin, and the fields of the values that it takes and returns.
func Help(name string) (text string, found bool) {
	b, found := builtin.Lookup(name)
	if !found {
		return "", false
	}
	text = fmt.Sprintf("%s    in %s\n", strings.Join(Forms(b), " or "), Where(b.Side)) + wrap("  ", b.Doc)
	for _, class := range builtin.Classes() {
		if len(class.Fields) == 0 || !mentions(b, class) {
			continue
		}
		text += wrap("", class.Doc)
		for _, field := range class.Fields {
			text += wrap(fmt.Sprintf("  %-15s ", usage(field)), field.Doc)
		}
	}
	return text, true
}

// width is the greatest length of a line of help.
const width = 78

// wrap breaks a help text into lines for a terminal. The first line starts with prefix,
// and the others are indented as far.
func wrap(prefix, doc string) string {
	text, line := "", prefix
	for i, word := range strings.Fields(strings.ReplaceAll(doc, "`", "")) {
		switch {
		case i == 0:
		case len(line)+1+len(word) > width:
			text, line = text+line+"\n", strings.Repeat(" ", len(prefix))
		default:
			line += " "
		}
		line += word
	}
	return text + line + "\n"
}

func typeOf(class builtin.Class) builtin.Type { return builtin.Type("gtr." + class.Name) }

// mentions reports whether a builtin takes or returns values of a class, or lists of them.
func mentions(b builtin.Builtin, class builtin.Class) bool {
	isOfClass := func(t builtin.Type) bool {
		alternatives := strings.Split(strings.TrimSuffix(string(t), "[]"), "|")
		return slices.Contains(alternatives, string(typeOf(class)))
	}
	return slices.ContainsFunc(b.Forms, func(form builtin.Form) bool {
		return slices.ContainsFunc(form.Results, isOfClass) ||
			slices.ContainsFunc(form.Params, func(p builtin.Param) bool { return isOfClass(p.Type) })
	})
}

// usage returns a field as a script writes it.
func usage(field builtin.Field) string {
	if field.Method == nil {
		return field.Name
	}
	return ":" + field.Name + field.Method.String()
}

// Index lists the names of gtr's own builtins by subject.
func Index() string {
	var text strings.Builder
	for _, group := range builtin.Groups() {
		line := group.Title + ":"
		if group.Builtins[0].Standard {
			continue
		}
		for _, b := range group.Builtins {
			if len(line)+len(b.Name) >= width {
				text.WriteString(line + "\n")
				line = " "
			}
			line += " " + b.Name
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}

// Reference returns the manual's page of builtins.
func Reference() string {
	var page strings.Builder
	row := func(cells ...string) {
		for _, cell := range cells {
			page.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		page.WriteString("|\n")
	}
	page.WriteString("<!-- Written from compiler/builtin by: go generate ./compiler/builtin/... -->\n\n# Reference\n\n" +
		"This page lists every function that gtr defines for a script, in addition to [Lua's own](host-lua.md). [The language](language.md) explains how to use them.\n" +
		"`.help NAME` shows an entry in [the REPL](repl.md), and `gtr definitions` writes all entries in a form that an editor can use.\n")
	for _, group := range builtin.Groups() {
		fmt.Fprintf(&page, "\n## %s\n\n| Function | Called in | Meaning |\n|---|---|---|\n", group.Title)
		for _, b := range group.Builtins {
			row("`"+strings.Join(Forms(b), "`, `")+"`", Where(b.Side), b.Doc)
		}
	}
	page.WriteString("\n## Values and options\n")
	for _, class := range builtin.Classes() {
		if len(class.Fields) > 0 {
			fmt.Fprintf(&page, "\n%s\n\n| Field | Meaning |\n|---|---|\n", class.Doc)
		}
		for _, field := range class.Fields {
			row("`"+usage(field)+"`", field.Doc)
		}
	}
	return page.String()
}
