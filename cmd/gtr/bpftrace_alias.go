package main

// This file is gtr's command line under the name bpftrace.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gtr/runtime/cli/option"
)

// bpftraceVersion is the release of bpftrace whose language gtr takes.
const bpftraceVersion = "0.27.0"

func isCalledBpftrace() bool { return filepath.Base(os.Args[0]) == "bpftrace" }

// An aliasInvocation is a command line of bpftrace's.
type aliasInvocation struct {
	*invocation
	list, info, version bool
}

func newAliasInvocation() *aliasInvocation {
	call := &aliasInvocation{invocation: &invocation{environment: defaultEnvironment()}}
	shared := map[string]string{
		"eval": "run this program", "pid": "trace only this process, and stop when it ends", "output": "", "format": "",
		"quiet": "show only the script's output, and errors", "verbose": "show how each probe is attached; with -l, its arguments",
		"unsafe": "allow system(), signal() and override()", "help": "show this help",
	}
	for _, f := range call.allFlags() {
		if help, isShared := shared[f.long]; isShared {
			if help != "" {
				f.help = help
			}
			call.flags = append(call.flags, f)
		}
	}
	call.flags = slices.Concat(call.flags, call.bt.flags(), []flag{
		{"list", "l", "", "list the probes or types that match a pattern, or the probes of a program", setSwitch(&call.list)},
		{"buffering", "B", "line|full|none", "has no effect: output is written as soon as no event waits", checkBuffering},
		{"usdt-file-activation", "", "", "has no effect: the kernel raises a semaphore in each process that is probed", setSwitch(new(bool))},
		{"info", "", "", "show what can be traced here", setSwitch(&call.info)},
		{"version", "V", "", "show the version", setSwitch(&call.version)},
	})
	call.isBpftrace = true
	return call
}

func checkBuffering(value string) error {
	if !slices.Contains([]string{"line", "full", "none"}, value) {
		return errors.New("line, full or none")
	}
	return nil
}

func (call *aliasInvocation) usage() string {
	return "This is gtr, which runs bpftrace's scripts.\n\nUSAGE:\n" + indented([]string{
		"bpftrace [flags] FILE|- [PARAMETER...] [-- --NAME[=VALUE]...]", "bpftrace [flags] -e 'PROGRAM' [PARAMETER...]", "bpftrace -l [PATTERN|FILE]",
	}) + "\nFLAGS:\n" + indented(flagLines(call.flags))
}

// parse takes flags from anywhere before --, and leaves all other words as operands.
func (call *aliasInvocation) parse(words []string) error {
	for len(words) > 0 && words[0] != "--" {
		if !option.IsFlag(words[0]) {
			call.operands, words = append(call.operands, words[0]), words[1:]
			continue
		}
		words[0] = strings.TrimSuffix(words[0], "\r") // a #! line may end in CRLF
		used, _, err := call.parseFlags(words)
		if err != nil {
			return err
		} else if used == 0 {
			typed, _, _ := strings.Cut(words[0], "=")
			return &option.UsageError{
				Problem: fmt.Sprintf("under the name bpftrace, gtr has no flag %s", typed),
				Hint:    "bpftrace --help lists the flags; a script's named parameters go after --",
			}
		}
		words = words[used:]
	}
	call.operands = append(call.operands, words[min(1, len(words)):]...)
	return nil
}

func (call *aliasInvocation) run(words []string) (int, error) {
	switch err := call.parse(words); {
	case err != nil:
		return 0, err
	case call.help:
		return 0, show(call.usage())
	case call.version:
		return 0, show(fmt.Sprintf("bpftrace v%s (%s)\n", bpftraceVersion, versionLine()))
	case call.info:
		return info(call.invocation)
	case call.list && call.code == nil && (len(call.operands) == 0 || !isRegularFile(call.operands[0])):
		pattern, err := call.operand("-l takes one pattern; quote it, or the shell may expand its *")
		if err != nil {
			return 0, err
		}
		return 0, call.listPatterns(pattern)
	case call.code == nil && len(call.operands) == 0:
		fmt.Fprint(os.Stderr, call.usage())
		return statusError, nil
	}
	if err := call.takeScript(); err != nil {
		return 0, err
	}
	if call.help {
		return 0, show(scriptHelp(call.invocation))
	} else if call.list {
		return 0, call.listProbesOfScript()
	}
	return runScript(call.invocation)
}

func (call *aliasInvocation) takeScript() (err error) {
	if call.code != nil {
		err = call.setScript(call.evalScript())
	} else {
		err = call.setScript(readScript(call.operands[0], true))
		call.operands = call.operands[1:]
	}
	if err != nil {
		return err
	}
	call.options.Words, call.operands = call.operands, nil
	if err := call.finishBpftrace(); err != nil {
		return err
	}
	return call.checkTarget()
}

func isRegularFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}
