package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"gtr/dsl/diag"
	"gtr/runtime/cli/host"
	"gtr/runtime/cli/option"
)

// loadedScripts are the scripts that the cases of one test file have loaded. A test runs probe functions as host
// code, which allows more than the compiler does, so they are compiled as well.
type loadedScripts struct {
	// commandLines has each script's name and its arguments.
	commandLines [][]string
	skipped      bool
}

func (l *loadedScripts) add(name string, words []string) {
	line := append([]string{name}, words...)
	if !slices.ContainsFunc(l.commandLines, func(other []string) bool { return slices.Equal(other, line) }) {
		l.commandLines = append(l.commandLines, line)
	}
}

// compile returns the first error that the compiler finds. A test must also pass on a machine that lacks the script's
// sites or the right to read them, so that only gives a notice.
func (l *loadedScripts) compile(test *script) error {
	told := map[string]bool{}
	for _, line := range l.commandLines {
		found, err := test.findBeside(line[0])
		if err != nil || found.builtIn || l.skipped {
			continue
		}
		switch reached, err := compileLoaded(found, line[1:]); {
		case err != nil && reached:
			return err
		case err != nil && !told[line[0]]:
			told[line[0]] = true
			reason, _, _ := strings.Cut(err.Error(), "\n")
			fmt.Fprintf(os.Stderr, "gtr: %s cannot be compiled on this machine: %s\n", line[0], reason)
		}
	}
	return nil
}

// compileLoaded does what gtr check does. It reports whether the compiler has had all that it needs.
func compileLoaded(s *script, words []string) (reached bool, _ error) {
	call := &invocation{script: s, options: option.NewSet(s.chunk), onlyCompiles: true}
	call.options.Words, call.unsafe = words, true
	config := call.hostConfig()
	config.Messages, config.FetchesDebugFiles = nil, false
	err := call.withHost(config, call.liveHost, func(h *host.Host) error {
		if err := h.Tracer.Run(s.name, s.file); err != nil {
			return err
		}
		_, err := h.Live.Probes.Compile(false)
		_, lacksSomething := errors.AsType[*diag.MachineError](err)
		reached = !lacksSomething
		return err
	})
	return reached, err
}
