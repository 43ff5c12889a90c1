package main

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"gtr/runtime/cli/option"
	"gtr/runtime/site"
)

//go:embed shells
var shellScripts embed.FS

func completion(call *invocation) (int, error) {
	shell, err := call.operand("")
	if err != nil {
		return 0, err
	}
	script, err := shellScripts.ReadFile("shells/gtr." + shell)
	if err != nil {
		return 0, &option.UsageError{Problem: fmt.Sprintf("completion takes bash, zsh or fish, not %q", shell)}
	}
	return 0, show(string(script))
}

// The shells' completion scripts run completeCommand with the line up to the cursor. It prints one completion on
// each line, and a line with anyFile if the shell should offer file names too.
const (
	completeCommand = "__complete"
	anyFile         = ":files"
)

func completeLine(line string) string {
	words := shellWords(line)
	if len(words) < 2 {
		return ""
	}
	word := words[len(words)-1]
	choices := slices.DeleteFunc(choicesFor(words[1:len(words)-1], word), func(choice string) bool {
		return choice != anyFile && !strings.HasPrefix(choice, word)
	})
	slices.Sort(choices)
	return strings.Join(append(slices.Compact(choices), ""), "\n")
}

// shellWords splits a partly typed command line into words, as a shell would. The line may end inside quotes. If it
// ends with a space, the last word is "".
func shellWords(line string) []string {
	words, begun := []string{""}, false
	var quote rune
	escaped := false
	for _, c := range line {
		switch {
		case escaped:
			words[len(words)-1], escaped = words[len(words)-1]+string(c), false
		case c == '\\' && quote != '\'':
			escaped = true
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && (c == ' ' || c == '\t' || c == '\n'):
			if begun {
				words, begun = append(words, ""), false
			}
			continue
		default:
			words[len(words)-1] += string(c)
		}
		begun = true
	}
	return words
}

func choicesFor(before []string, word string) []string {
	if len(before) == 0 || len(before) == 1 && before[0] == "help" {
		return append(commandNames(), "help")
	}
	c, found := findCommand(before[0])
	if !found || slices.Contains(before, "--") {
		return []string{anyFile}
	}
	call := newInvocation(c)
	if last := before[len(before)-1]; option.IsFlag(last) {
		if m := call.flagsIn(last); len(m) > 0 && m[len(m)-1].operand != "" && m[len(m)-1].value == nil {
			return valuesFor(m[len(m)-1].flag)
		}
	}
	_ = call.parseAll(c, slices.DeleteFunc(before[1:], func(word string) bool { return word == "-" })) // The line is unfinished, so use whatever was parsed before an error.
	switch {
	case strings.HasPrefix(word, "-"):
		return call.flagsAndOptions()
	case call.script != nil && call.script.builtIn && strings.Contains(word, ":"),
		len(call.operands) == 0 && slices.Contains([]string{"probe", "span", "list"}, c.name):
		return call.completeSite(word)
	case c.takesScript && call.script == nil && len(call.operands) == c.operandsFirst:
		return append(toolNames(), anyFile)
	case c.name == "tools":
		return toolNames()
	case c.name == "completion":
		return strings.Split(c.operands, "|")
	}
	return []string{anyFile}
}

func valuesFor(f flag) []string {
	switch {
	case f.operand == "FILE", f.operand == "PATH":
		return []string{anyFile}
	case strings.Contains(f.operand, "|"):
		return strings.Split(f.operand, "|")
	}
	return nil
}

// flagsAndOptions returns the flags and script options that can be typed. Finding all of a script's options means
// running it, which is done only for built-in tools: pressing Tab must never run the user's code.
func (call *invocation) flagsAndOptions() (spelt []string) {
	names := call.flagNames()
	if call.script != nil {
		if call.script.builtIn {
			declareOptions(call)
		}
		names = append(names, call.options.Names()...)
	}
	for _, name := range names {
		spelt = append(spelt, option.Spell(name))
	}
	return spelt
}

func (call *invocation) completeSite(start string) (choices []string) {
	_ = call.withSites(nil, func(sites *site.Sites) error { // After an error there is nothing to offer.
		choices = sites.Complete(start)
		return nil
	})
	return choices
}
