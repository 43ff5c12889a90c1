package manual

import (
	"fmt"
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
			fmt.Fprintf(&file, "---@field %s # %s\n", declareField(class, field), field.Doc)
		}
	}
	declared := map[string]bool{"string": true}
	for _, b := range builtin.All() {
		if b.IsInLua54() {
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

// declareField returns a field's name and type in the language server's notation.
func declareField(class builtin.Class, field builtin.Field) string {
	switch {
	case field.Method != nil:
		self := builtin.Param{Name: "self", Type: typeOf(class)}
		return field.Name + " " + functionType(append([]builtin.Param{self}, field.Method.Params...), field.Method.Results)
	case field.Name == builtin.AnyKey:
		return "[any] " + string(field.Type)
	case field.Optional:
		return field.Name + "? " + string(field.Type)
	}
	return field.Name + " " + string(field.Type)
}

func define(file *strings.Builder, b builtin.Builtin) {
	fmt.Fprintf(file, "\n---%s\n---\n---Called in %s.\n", b.Doc, Where(b.Side))
	var names []string
	for _, p := range b.Forms[0].Params {
		fmt.Fprintf(file, "---@param %s %s\n", paramName(p), p.Type)
		names = append(names, strings.TrimSuffix(paramName(p), "?"))
	}
	for _, result := range b.Forms[0].Results {
		fmt.Fprintf(file, "---@return %s\n", result)
	}
	for _, form := range b.Forms[1:] {
		fmt.Fprintf(file, "---@overload %s\n", functionType(form.Params, form.Results))
	}
	fmt.Fprintf(file, "function %s(%s) end\n", b.Name, strings.Join(names, ", "))
}

// paramName returns a parameter's name in the language server's notation.
func paramName(p builtin.Param) string {
	switch {
	case p.Variadic:
		return "..."
	case p.Optional:
		return p.Name + "?"
	}
	return p.Name
}

func functionType(params []builtin.Param, results []builtin.Type) string {
	typed := make([]string, len(params))
	for i, p := range params {
		typed[i] = fmt.Sprintf("%s: %s", paramName(p), p.Type)
	}
	text, separator := "fun("+strings.Join(typed, ", ")+")", ": "
	for _, result := range results {
		text, separator = text+separator+string(result), ", "
	}
	return text
}
