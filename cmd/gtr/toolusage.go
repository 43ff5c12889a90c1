package main

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"gtr/dsl/diag"
	"gtr/runtime/cli/option"
	"gtr/scripts"
)

// refuseStrayArguments fails if a built-in tool was given arguments and takes none. They are most likely a command, and
// ignoring them would trace the whole system.
func (call *invocation) refuseStrayArguments() error {
	arguments := call.options.Arguments()
	if !call.script.builtIn || len(arguments) == 0 {
		return nil
	}
	name := call.script.name
	if source, _ := fs.ReadFile(scripts.Tools(), name+".lua"); strings.Contains(string(source), "tool.sites()") {
		return nil
	}
	return &option.UsageError{
		Problem: fmt.Sprintf("%s takes no arguments, but was given %q", name, arguments[0]),
		Hint:    fmt.Sprintf("a command to trace goes after --, as in: gtr run %s -- %s", name, strings.Join(arguments, " ")),
	}
}

var quotation = regexp.MustCompile(`"[^"]*"|'[^']*'`)

// isSiteList reports whether a word names several sites, as a one-liner's may. A kernel function needs no prefix here.
func isSiteList(word string) bool {
	return len(splitSites(word)) > 1 || strings.Contains(word, ",") && !strings.Contains(word, ":")
}

// blameCommandLine takes the place in the source out of a built-in tool's error, if the error quotes something that the
// user typed. If that is an option's value, the result is a usage error.
func (call *invocation) blameCommandLine(err error) error {
	inTool, ok := errors.AsType[*diag.Error](err)
	if !ok || !call.script.builtIn {
		return err
	}
	quoted := strings.Join(quotation.FindAllString(inTool.Message, -1), "\n")
	isQuoted := func(word string) bool {
		parts := strings.FieldsFunc(word, func(c rune) bool { return c == ',' || c == ':' })
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(quoted, part) })
	}
	problem := call.script.name + ": " + inTool.Message
	switch {
	case slices.ContainsFunc(call.options.Arguments(), isQuoted):
		hint := inTool.Hint
		if slices.ContainsFunc(call.options.Arguments(), func(word string) bool { return strings.Contains(quoted, word) && isSiteList(word) }) {
			hint = "separate a tool's sites with spaces"
		}
		return errors.New(diag.Hinted(problem, hint))
	case slices.ContainsFunc(call.options.Values(), isQuoted):
		return &option.UsageError{Problem: problem, Hint: inTool.Hint}
	}
	return err
}
