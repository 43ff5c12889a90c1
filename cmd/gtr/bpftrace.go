package main

// This file has what the command line needs for scripts in bpftrace's language, whether gtr runs them under its own
// name or under bpftrace's.

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/cli/option"
)

// btSettings are the values of the flags that only bpftrace's scripts take.
type btSettings struct {
	command                  string
	includes, includeFolders []string
	noWarnings, warnsOfReads bool
	dryRun                   bool
}

func (s *btSettings) flags() []flag {
	setCommand := func(value string) error {
		if s.command = value; strings.TrimSpace(value) == "" {
			return errors.New("a command")
		}
		return nil
	}
	return []flag{
		{"cmd", "c", "'COMMAND'", "run a command, split at spaces, and stop when it ends; kernel probes still fire in every process", setCommand},
		{"include", "", "HEADER", "include a header before the script", appendText(&s.includes)},
		{"include-dir", "I", "FOLDER", "also look for headers in this folder", appendText(&s.includeFolders)},
		{"warnings", "k", "", "has no effect: reads that fail are always counted", setSwitch(&s.warnsOfReads)},
		{"no-warnings", "", "", "show no warnings", setSwitch(&s.noWarnings)},
		{"dry-run", "", "", "attach the probes, and stop at once with no output", setSwitch(&s.dryRun)},
	}
}

func appendText(list *[]string) func(string) error {
	return func(value string) error {
		*list = append(*list, value)
		return nil
	}
}

// isBpftraceFile reports whether a file's name, or the program on its #! line, says that it is bpftrace's.
func isBpftraceFile(name, source string) bool {
	line, _, _ := strings.Cut(source, "\n")
	return strings.HasSuffix(name, ".bt") || strings.HasPrefix(strings.TrimPrefix(line, "\ufeff"), "#!") && strings.Contains(line, "bpftrace")
}

// newBpftraceScript returns a script that has yet to be translated. Until then it stands as a script that only loads
// the module, since it may have any options and probes.
func newBpftraceScript(name, fileName, source, folder string) (*script, error) {
	file, err := syntax.Decode(fileName, []byte(source))
	if err != nil {
		return nil, err
	}
	s, err := newScript(name, fileName, `require("bpftrace")`, folder)
	if err == nil {
		s.bt = &btScript{file: file}
	}
	return s, err
}

// expectBpftrace looks ahead in the words for a script of bpftrace's, since its flags may come before it.
func (call *invocation) expectBpftrace(words []string) {
	if end := slices.Index(words, "--"); end >= 0 {
		words = words[:end]
	}
	call.isBpftrace = call.isBpftrace || slices.Contains(words, "--bt")
	call.takeBpftraceFlags(call.isBpftrace || slices.ContainsFunc(words, func(word string) bool { return isBpftraceFile(word, "") }))
}

// takeBpftraceFlags adds or removes those flags. A Lua script may have options of the same names.
func (call *invocation) takeBpftraceFlags(wanted bool) {
	own := call.bt.flags()
	call.flags = slices.DeleteFunc(call.flags, func(f flag) bool {
		return slices.ContainsFunc(own, func(other flag) bool { return other.long == f.long })
	})
	if wanted {
		call.flags = append(call.flags, own...)
	}
}

func isNamedParameter(word string) bool { return len(word) > 2 && strings.HasPrefix(word, "--") }

// finishBpftrace sorts the script's words into parameters, and gives -c and -p the meanings that they have in bpftrace.
func (call *invocation) finishBpftrace() error {
	if call.script == nil || call.script.bt == nil {
		if call.bt.command != "" || call.bt.dryRun || call.bt.includes != nil {
			return &option.UsageError{Problem: "-c, --include and --dry-run are only for bpftrace's scripts", Hint: option.ForeignHint("-c")}
		}
		return nil
	}
	bt := call.script.bt
	var named []string
	for _, word := range call.options.Words {
		if isNamedParameter(word) {
			named = append(named, word)
		} else {
			bt.params = append(bt.params, word)
		}
	}
	for len(call.argv) > 0 && isNamedParameter(call.argv[0]) {
		named, call.argv = append(named, call.argv[0]), call.argv[1:]
	}
	call.help = call.help || slices.Contains(named, "--help")
	if call.options.Words, call.options.Taken = named, nil; len(call.argv) == 0 {
		call.argv = nil
	}
	switch {
	case call.bt.command != "" && call.argv != nil:
		return &option.UsageError{Problem: "give -c or a command after --, not both"}
	case call.bt.noWarnings && call.bt.warnsOfReads:
		return &option.UsageError{Problem: "give -k or --no-warnings, not both"}
	case call.bt.command != "":
		call.argv, bt.kernelEverywhere = strings.Split(strings.Trim(call.bt.command, " "), " "), true
	}
	if (bt.kernelEverywhere || call.pid != 0) && !call.all && call.cgroup == "" {
		call.noInherit = true
	}
	bt.btSettings, bt.readHeader, bt.quiet = call.bt, call.bt.findHeader, call.quiet
	call.quiet = call.quiet || call.bt.noWarnings
	return nil
}

// findHeader reads a header from where a C compiler would look before the system's folders.
func (s *btSettings) findHeader(name string, isQuoted bool, from *diag.File) *diag.File {
	folders := s.includeFolders
	if filepath.IsAbs(name) {
		folders = []string{""}
	} else if isQuoted {
		folders = append([]string{filepath.Dir(from.Name), "."}, folders...)
	}
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if file, err := readText(path); err == nil {
			return file
		}
	}
	return nil
}

func readText(path string) (*diag.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return syntax.Read(path, file)
}
