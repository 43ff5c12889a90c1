package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"gtr/runtime/cli/option"
)

// columns aligns lines whose cells are separated by tabs.
func columns(lines []string) string {
	var text strings.Builder
	writer := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, line := range lines {
		_, _ = fmt.Fprintln(writer, line)
	}
	_ = writer.Flush()
	return text.String()
}

func indented(lines []string) string {
	var text strings.Builder
	for line := range strings.Lines(columns(lines)) {
		text.WriteString("  " + line)
	}
	return text.String()
}

func commandLines() (lines []string) {
	for _, c := range commands() {
		lines = append(lines, c.name+"\t"+c.summary)
	}
	return lines
}

// firstExamples returns the first example of each command that traces.
func firstExamples() (lines []string) {
	for _, c := range commands() {
		if c.takesCommand || c.name == "run" {
			lines = append(lines, c.examples[0])
		}
	}
	return lines
}

func overview() string {
	return "gtr is a Linux tracer that is scripted in Lua.\n\nUsage: gtr COMMAND [flags] ...\n\n" + indented(commandLines()) +
		"\nExamples:\n" + indented(firstExamples()) + "\ngtr help COMMAND shows a command's flags.\n"
}

func flagLines(flags []flag) (lines []string) {
	for _, f := range flags {
		short := "    "
		if f.short != "" {
			short = "-" + f.short + ", "
		}
		lines = append(lines, fmt.Sprintf("%s--%s %s\t%s", short, f.long, f.operand, f.help))
	}
	return lines
}

func (c command) usage() string {
	return strings.TrimSpace(fmt.Sprintf("gtr %s [flags] %s", c.name, c.operands))
}

func commandHelp(c command, flags []flag) string {
	return fmt.Sprintf("%s.\n\nUsage: %s\n\nExamples:\n%s\nFlags:\n%s", c.summary, c.usage(), indented(c.examples), indented(flagLines(flags)))
}

func scriptHelp(call *invocation) string {
	declareOptions(call)
	var text string
	if description := option.Description(call.script.file.Text); description != "" {
		text = description + "\n\n"
	}
	text += fmt.Sprintf("Usage: gtr run %s [options] [-- COMMAND...]\n\n", call.script.name)
	if options := call.options.Help(); options != "" {
		text += "Options:\n" + options + "\n"
	}
	if !strings.Contains(option.Description(call.script.file.Text), "gtr run ") {
		text += fmt.Sprintf("Example:\n  gtr run %s -- make\n\n", call.script.name)
	}
	return text + "gtr run --help shows gtr's own flags.\n"
}

// declareOptions runs as much of a script as is needed to find its options. If the
// script fails, the help shows the options that it had declared by then.
func declareOptions(call *invocation) {
	if call.options.AllDeclared() {
		return
	}
	call.options.Words, call.options.Taken = nil, nil
	bare := &invocation{script: call.script, options: call.options, environment: call.environment}
	bare.unsafe = call.script.bt != nil // Its getopt calls are found only if it can be translated.
	config := bare.hostConfig()
	config.Messages, config.OptionsOnly = nil, true
	_ = bare.withHost(config, bare.liveHost, bare.runTopLevel)
}
