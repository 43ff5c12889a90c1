package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"gtr/dsl/diag"
	"gtr/runtime/cli/option"
)

// report shows an error, and returns the exit status for it.
func report(to io.Writer, err error) (status int) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			status = max(status, report(to, each))
		}
		return status
	}
	fmt.Fprintln(to, explain(err))
	// bpftrace has no status of its own for a mistake on the command line.
	if errors.As(err, new(*option.UsageError)) && !isCalledBpftrace() {
		return statusUsage
	}
	return statusError
}

func explain(err error) string {
	text := "gtr: " + err.Error()
	if inScript, ok := errors.AsType[*diag.Error](err); ok && inScript.At.File != nil {
		text = inScript.Error()
	}
	if bug, ok := errors.AsType[*diag.InternalError](err); ok && bug.Dump != "" {
		text += saveDump(bug)
	}
	return text
}

// saveDump keeps the details of a bug off the terminal, and says where they are.
func saveDump(bug *diag.InternalError) string {
	file, err := os.CreateTemp("", "gtr-bug-*.txt")
	if err != nil {
		return "\n" + bug.Dump
	}
	_, err = fmt.Fprintf(file, "%s\n%s\n\n%s\n", versionLine(), bug.Problem, bug.Dump)
	if errors.Join(err, file.Close()) != nil {
		return "\n" + bug.Dump
	}
	return " The details for a report are in " + file.Name()
}
