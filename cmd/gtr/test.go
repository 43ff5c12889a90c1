package main

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/cli/host"
	"gtr/runtime/cli/option"
	"gtr/runtime/lua/api"
)

func testCommand() command {
	return command{
		name: "test", operands: "FILE...", summary: "Test scripts against simulated events, without tracing and without root",
		run: runTests, examples: []string{"gtr test writes_test.lua\trun the test cases in one file", "gtr test *_test.lua\trun all the test files in a directory"},
	}
}

func runTests(call *invocation) (status int, err error) {
	if len(call.operands) == 0 {
		return 0, &option.UsageError{Problem: "test needs a file", Hint: `it declares cases with require("gtr.test").case(name, fn)`}
	}
	for _, name := range call.operands {
		file, err := findScript(name)
		if err != nil {
			return 0, err
		}
		for outcome := range testFile(file) {
			if outcome.err != nil {
				status = statusError
			}
			if err := show(outcome.String()); err != nil {
				return 0, err
			}
		}
	}
	return status, nil
}

// testFile runs each case of a file, and then compiles the scripts that they have loaded.
func testFile(file *script) iter.Seq[outcome] {
	return func(yield func(outcome) bool) {
		var loaded loadedScripts
		for i, more := 0, true; more; i++ {
			result := runCase(file, i, &loaded)
			if more = i+1 < result.cases; !yield(result) {
				return
			}
		}
		if err := loaded.compile(file); err != nil {
			yield(outcome{name: file.name + ": a script that it loads does not compile", err: err})
		}
	}
}

// An outcome is the result of one test case, or of a file's top level if that failed.
type outcome struct {
	name   string
	cases  int // how many the file declares
	err    error
	unread string // output that the test printed but did not take
}

func (o outcome) String() string {
	if o.err == nil {
		return "ok    " + o.name + "\n"
	}
	details := strings.TrimSpace(o.err.Error() + "\n" + o.unread)
	return "FAIL  " + o.name + "\n      " + strings.ReplaceAll(details, "\n", "\n      ") + "\n"
}

// runCase runs a file's top level in a fresh host, and then one of its cases.
func runCase(file *script, index int, loaded *loadedScripts) outcome {
	result := outcome{name: file.name}
	var printed bytes.Buffer
	var h *host.Host
	var run func() error
	takeOutput := func() string {
		_ = h.Results.Flush() // A buffer cannot fail.
		defer printed.Reset()
		return printed.String()
	}
	find := func(name string) (*diag.File, *syntax.Function, error) {
		found, err := file.findBeside(name)
		if err != nil {
			return nil, nil, err
		}
		return found.file, found.chunk, nil
	}
	harness := api.Harness{Find: find, Output: takeOutput, Case: func(name string, fn func() error) {
		if result.cases++; result.cases-1 == index {
			result.name, run = fmt.Sprintf("%s: %s", file.name, name), fn
		}
	}}
	harness.Loaded, harness.SkipCompiling = loaded.add, func() { loaded.skipped = true }
	testHost := func(config host.Config) (*host.Host, func(), error) {
		config.Results = &printed
		h = host.Test(config, harness)
		return h, func() {}, nil
	}
	call := &invocation{script: file, environment: environment{stderr: os.Stderr}}
	result.err = call.withHost(call.hostConfig(), testHost, func(h *host.Host) error {
		defer func() { result.unread = takeOutput() }()
		if err := h.Tracer.Run(file.name, file.file); err != nil {
			result.cases = 0
			return err
		}
		if run == nil {
			return errors.New(`it declares no case with require("gtr.test").case(name, fn)`)
		}
		return run()
	})
	return result
}

// findBeside finds a tool by its name, or a script by its path relative to the folder of s.
func (s *script) findBeside(name string) (*script, error) {
	if _, isTool := findTool(name); !isTool && !filepath.IsAbs(name) {
		name = filepath.Join(s.folder, name)
	}
	return findScript(name)
}
