package manual

import (
	"fmt"
	"regexp"
	"strings"

	"gtr/compiler/builtin"
)

// Definitions returns the builtins as a definition file for the Lua language server.
func Definitions() string {
	var file strings.Builder
	file.WriteString("---@meta\n-- The functions of gtr, for the Lua language server. `gtr definitions` wrote this file.\n")
	for _, class := range builtin.Classes() {
		if fmt.Fprintf(&file, "\n---%s\n", class.Doc); class.Alias != "" {
			fmt.Fprintf(&file, "---@alias gtr.%s %s\n", class.Name, class.Alias)
			continue
		}
		fmt.Fprintf(&file, "---@class gtr.%s\n", class.Name)
		for _, field := range class.Fields {
			fmt.Fprintf(&file, "---@field %s %s # %s\n", field.Name, strings.Replace(field.Type, "(self", "(self: gtr."+class.Name, 1), field.Doc)
		}
	}
	declared := map[string]bool{"string": true}
	for _, b := range builtin.All() {
		if b.Standard && b.Types == "" {
			continue
		}
		if library, _, dotted := strings.Cut(b.Name, "."); dotted && !declared[library] {
			declared[library] = true
			fmt.Fprintf(&file, "\n%s = {}\n", library)
		}
		define(&file, b)
	}
	file.WriteString("\n---The machine's architecture.\n---@type \"amd64\"|\"arm64\"\nkernel.arch = \"amd64\"\n")
	return file.String()
}

func define(file *strings.Builder, b builtin.Builtin) {
	fmt.Fprintf(file, "\n---%s\n---\n---Called in %s.\n", b.Doc, Where(b.Side))
	var names []string
	for i, form := range formsOf(b) {
		var typed []string
		for j, name := range form.names {
			if typed = append(typed, name+": "+form.types[j]); i == 0 {
				fmt.Fprintf(file, "---@param %s %s\n", name, form.types[j])
				names = append(names, strings.TrimSuffix(name, "?"))
			}
		}
		if i > 0 {
			fmt.Fprintf(file, "---@overload fun(%s)\n", strings.Join(typed, ", "))
		}
		for _, result := range form.results {
			fmt.Fprintf(file, "---@return %s\n", result)
		}
	}
	fmt.Fprintf(file, "function %s(%s) end\n", b.Name, strings.Join(names, ", "))
}

// A form is one way to call a builtin. The names of optional parameters end in "?".
type form struct{ names, types, results []string }

func formsOf(b builtin.Builtin) (forms []form) {
	list := func(text string) []string { return strings.Fields(strings.ReplaceAll(text, ", ", " ")) }
	allTypes := strings.Split(b.Types, " | ")
	for i, call := range Forms(b) {
		parameters, results, _ := strings.Cut(allTypes[i], "->")
		f := form{types: list(parameters), results: list(results)}
		optional := false
		// A parameter is a name, a choice of names, or the form of a string.
		for _, part := range regexp.MustCompile(`"[^"]*"|\[|\w*\.\.\.|\w+( \| \w+)?`).FindAllString(call[len(b.Name):], -1) {
			name := strings.ReplaceAll(part, " | ", "_or_")
			switch {
			case part == "[":
				optional = true
				continue
			case strings.HasSuffix(part, "..."):
				name = "..."
			case part[0] == '"':
				name = "text"
			case optional:
				name += "?"
			}
			f.names = append(f.names, name)
		}
		forms = append(forms, f)
	}
	return forms
}
