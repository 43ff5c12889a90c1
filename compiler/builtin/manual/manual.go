// Package manual writes the table of builtins out: as help, as the reference page,
// and as definitions for an editor.
package manual

import (
	"fmt"
	"strings"

	"gtr/compiler/builtin"
)

// Where says in words where a builtin may be called.
func Where(side builtin.Side) string {
	return map[builtin.Side]string{builtin.Probe: "probes", builtin.Host: "host code", builtin.Both: "probes and host code"}[side]
}

// Forms returns each way to call a builtin.
func Forms(b builtin.Builtin) (forms []string) {
	for form := range strings.SplitSeq(b.Signature, ") | ") {
		forms = append(forms, b.Name+strings.TrimSuffix(form, ")")+")")
	}
	return forms
}

// Topics lists what Help knows.
func Topics() (names []string) {
	for _, b := range builtin.All() {
		names = append(names, b.Name)
	}
	return names
}

// Help describes a builtin, with the values that it takes and gives.
func Help(name string) (text string, found bool) {
	b, found := builtin.Lookup(name)
	if !found {
		return "", false
	}
	text = fmt.Sprintf("%s    in %s\n  %s\n", strings.Join(Forms(b), " or "), Where(b.Side), b.Doc)
	for _, class := range builtin.Classes() {
		if len(class.Fields) == 0 || !strings.Contains(strings.NewReplacer(",", " ", "[", " ", "|", " ").Replace(b.Types)+" ", "gtr."+class.Name+" ") {
			continue
		}
		text += class.Doc + "\n"
		for _, field := range class.Fields {
			text += fmt.Sprintf("  %-15s %s\n", usage(field), field.Doc)
		}
	}
	return strings.ReplaceAll(text, "`", ""), true
}

// usage returns a field as a script writes it.
func usage(field builtin.Field) string {
	parameters, isMethod := strings.CutPrefix(field.Type, "fun(self")
	if !isMethod {
		return strings.NewReplacer("?", "", "[any]", "[key]").Replace(field.Name)
	}
	// No method has more than one parameter.
	name := strings.TrimPrefix(parameters[:strings.IndexAny(parameters, ":)")], ", ")
	if name, optional := strings.CutSuffix(name, "?"); optional {
		return fmt.Sprintf(":%s([%s])", field.Name, name)
	}
	return fmt.Sprintf(":%s(%s)", field.Name, name)
}

// Index names gtr's own builtins by subject, in 78 columns.
func Index() string {
	var text strings.Builder
	for _, group := range builtin.Groups() {
		line := group.Title + ":"
		if group.Builtins[0].Standard {
			continue
		}
		for _, b := range group.Builtins {
			if len(line)+len(b.Name) >= 78 {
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
	page.WriteString("<!-- Written from compiler/builtin by: go test ./compiler/builtin/manual -update -->\n\n# Reference\n\n" +
		"Every function that a script finds defined, beside [Lua's own](host-lua.md). [The language](language.md) explains them.\n" +
		"`.help NAME` shows an entry in [the REPL](repl.md), and `gtr definitions` writes them out for an editor.\n")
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
