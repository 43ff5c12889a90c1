package main

// This file parses the command line. It is written by hand because no flag library can do what gtr
// needs. Flags may stand on either side of the script's name, and after that name they mix with
// the script's own options. Those are known only once the script has been read, in the middle of
// parsing, and they win over gtr's flags of the same name.

import (
	"fmt"
	"slices"
	"strings"

	"gtr/compiler/object"
	"gtr/runtime/cli/option"
)

// An invocation is a parsed command line.
type invocation struct {
	settings
	flags    []flag   // the flags that the command accepts
	operands []string // of a command that takes no script
	script   *script
	options  *option.Set
	argv     []string // the command to trace
	environment
	// onlyCompiles says that no probe will be attached.
	onlyCompiles bool
}

// parse parses the words that follow a command's name.
func parse(c command, words []string) (*invocation, error) {
	call := newInvocation(c)
	if call.isBpftrace = c.name == "convert"; slices.Contains(c.flags, "bt") {
		call.expectBpftrace(words)
	}
	if err := call.parseAll(c, words); err != nil {
		return call, err
	} else if call.help && (call.script == nil || call.script.bt == nil) {
		return call, nil
	}
	if c.takesScript && c.operandsFirst == 0 && call.script == nil {
		return nil, &option.UsageError{
			Problem: c.name + " needs a script",
			Hint:    "give a file, -e CODE, - for standard input, or one of the tools that gtr tools lists",
		}
	}
	if call.script != nil && call.script.bt != nil && c.operandsFirst > 0 {
		return nil, &option.UsageError{Problem: c.name + " takes a Lua script, and not one of bpftrace's"}
	}
	if err := call.finishBpftrace(); err != nil {
		return nil, err
	}
	return call, call.checkTarget()
}

func newInvocation(c command) *invocation {
	call := &invocation{environment: defaultEnvironment()}
	call.flags = slices.DeleteFunc(call.allFlags(), func(f flag) bool { return f.long != "help" && !slices.Contains(c.flags, f.long) })
	return call
}

func (call *invocation) parseAll(c command, words []string) error {
	for len(words) > 0 {
		used, err := call.parseNext(c, words)
		if err != nil {
			return err
		}
		words = words[used:]
	}
	return nil
}

// parseNext parses one flag, option or operand, and returns how many words it took.
func (call *invocation) parseNext(c command, words []string) (used int, err error) {
	word := words[0]
	switch {
	case word == "--" && (c.takesScript || c.takesCommand):
		if call.argv = words[1:]; len(call.argv) == 0 {
			return 0, &option.UsageError{Problem: "no command follows --"}
		}
		return len(words), nil
	case call.script != nil:
		return call.parseAfterScript(words)
	case option.IsFlag(word):
		used, _, err = call.parseFlags(words)
		if err == nil && used == 0 {
			err = call.unknownFlag(c, word)
		}
		if err == nil && call.code != nil {
			err = call.setScript(call.evalScript())
		}
		return used, err
	case c.takesScript && len(call.operands) >= c.operandsFirst:
		if call.isBpftrace {
			return 1, call.setScript(readScript(word, true))
		}
		return 1, call.setScript(findScript(word))
	}
	call.operands = append(call.operands, word)
	return 1, nil
}

func (call *invocation) setScript(s *script, err error) error {
	if err == nil {
		call.script, call.options = s, option.NewSet(s.chunk)
		call.takeBpftraceFlags(s.bt != nil)
	}
	return err
}

func (call *invocation) unknownFlag(c command, word string) error {
	err := option.Unknown(word, call.flagNames())
	if c.takesScript && option.ForeignHint(word) == "" && !strings.HasPrefix(err.Hint, "did you mean") {
		err.Hint = fmt.Sprintf("a script's options go after its name; gtr %s --help lists gtr's flags", c.name)
	}
	return err
}

func (call *invocation) flagNames() (names []string) {
	for _, f := range call.flags {
		names = append(names, f.long)
	}
	return names
}

// parseAfterScript is parseNext for the words after the script. The script's known options come
// first, and then gtr's flags. Anything else is left for the script.
func (call *invocation) parseAfterScript(words []string) (int, error) {
	used := call.options.Claims(words)
	if used == 0 && option.IsFlag(words[0]) {
		used, names, err := call.parseFlags(words)
		if slices.Contains(names, "e") || slices.Contains(names, "eval") {
			err = &option.UsageError{Problem: "there is more than one script", Hint: "give one file, one tool or one -e CODE"}
		}
		if used > 0 || err != nil {
			call.options.Taken = append(call.options.Taken, names...)
			return used, err
		}
	}
	if call.script.bt != nil && option.IsFlag(words[0]) && !isNamedParameter(words[0]) {
		return 0, option.Unknown(words[0], call.flagNames())
	}
	used = max(used, 1)
	call.options.Words = append(call.options.Words, words[:used]...)
	return used, nil
}

// A flagUse is one occurrence of a flag on the command line.
type flagUse struct {
	flag
	name  string  // the long or short name, whichever was typed
	value *string // nil unless the value is in the same word
}

// flagsIn returns the flags in a word such as --pid=1, -qa or -p1. It returns nil unless all of them are gtr's.
func (call *invocation) flagsIn(word string) (all []flagUse) {
	if long, isLong := strings.CutPrefix(word, "--"); isLong {
		name, value, joined := strings.Cut(long, "=")
		i := slices.IndexFunc(call.flags, func(f flag) bool { return f.long == name })
		switch {
		case i < 0:
			return nil
		case joined:
			return []flagUse{{call.flags[i], name, &value}}
		}
		return []flagUse{{call.flags[i], name, nil}}
	}
	for rest := word[1:]; rest != ""; rest = rest[1:] {
		i := slices.IndexFunc(call.flags, func(f flag) bool { return f.short == rest[:1] })
		switch {
		case i < 0:
			return nil
		case call.flags[i].operand != "" && len(rest) > 1:
			return append(all, flagUse{call.flags[i], rest[:1], new(strings.TrimPrefix(rest[1:], "="))})
		}
		all = append(all, flagUse{call.flags[i], rest[:1], nil})
	}
	return all
}

// parseFlags sets the flags in the first word, taking a value from the second if need be. If they
// are not gtr's flags, used is 0.
func (call *invocation) parseFlags(words []string) (used int, names []string, err error) {
	for _, m := range call.flagsIn(words[0]) {
		used, names = 1, append(names, m.name)
		typed, value := option.Spell(m.name), ""
		switch {
		case m.operand == "" && m.value != nil:
			return 0, nil, &option.UsageError{Problem: typed + " takes no value"}
		case m.value != nil:
			value = *m.value
		case m.operand != "" && (len(words) == 1 || words[1] == "--"):
			return 0, nil, &option.UsageError{Problem: fmt.Sprintf("%s needs a value: %[1]s %s", typed, m.operand)}
		case m.operand != "":
			used, value = 2, words[1]
		}
		if wanted := m.set(value); wanted != nil {
			return 0, nil, &option.UsageError{Problem: fmt.Sprintf("%s takes %v, not %q", typed, wanted, value)}
		}
	}
	return used, names, nil
}

func (call *invocation) checkTarget() error {
	switch {
	case call.pid != 0 && call.argv != nil:
		return &option.UsageError{Problem: "give -p or a command, not both", Hint: "to trace a process for a while, use -p PID -d 10s"}
	case call.user != "" && call.argv == nil:
		return &option.UsageError{Problem: "--user needs a command to run as that user", Hint: "to trace what a user runs already, test uid() in a probe"}
	case call.all && call.cgroup != "":
		return &option.UsageError{Problem: "give -a or --cgroup, not both"}
	case !call.selector.IsEmpty() && (call.all || call.cgroup != "" || call.noInherit):
		return &option.UsageError{Problem: "--container, --pod and --unit go with none of -a, --cgroup and --no-inherit"}
	case call.noInherit && call.scope() != object.OneProcess:
		return &option.UsageError{Problem: "--no-inherit needs -p or a command, and goes with neither -a nor --cgroup"}
	}
	return nil
}

func (call *invocation) scope() object.Scope {
	switch {
	case call.cgroup != "" || !call.selector.IsEmpty():
		return object.Cgroup
	case call.all || call.pid == 0 && call.argv == nil:
		return object.WholeSystem
	case call.noInherit:
		return object.OneProcess
	}
	return object.ProcessTree
}

// operand returns the one operand that a command may have, or "".
func (call *invocation) operand(hint string) (string, error) {
	if len(call.operands) > 1 {
		return "", unexpected(call.operands[1], hint)
	}
	return strings.Join(call.operands, ""), nil
}

func unexpected(word, hint string) error {
	return &option.UsageError{Problem: fmt.Sprintf("unexpected argument %q", word), Hint: hint}
}
