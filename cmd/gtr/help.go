package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"text/tabwriter"

	"gtr/dsl/diag"
	"gtr/runtime/option"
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

func overview() string {
	var lines []string
	for _, c := range commands() {
		lines = append(lines, "  "+c.name+"\t"+c.summary)
	}
	return "gtr is a Linux tracer that is scripted in Lua.\n\nUsage: gtr COMMAND [flags] ...\n\n" + columns(lines) + `
Examples:
  gtr run syscount -- ls
  gtr run -p 181 -d 10s script.lua
  gtr run -e 'probe("syscall:openat", function(args) count(comm()) end)'

gtr help COMMAND shows a command's flags.
`
}

func commandHelp(c command, flags []flag) string {
	var lines []string
	for _, f := range flags {
		short := "    "
		if f.short != "" {
			short = "-" + f.short + ", "
		}
		lines = append(lines, fmt.Sprintf("  %s--%s %s\t%s", short, f.long, f.operand, f.help))
	}
	usage := strings.TrimSpace(fmt.Sprintf("gtr %s [flags] %s", c.name, c.operands))
	return fmt.Sprintf("%s.\n\nUsage: %s\n\nFlags:\n%s", c.summary, usage, columns(lines))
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
	return text + "gtr run --help shows gtr's own flags.\n"
}

func tools(call *invocation) (int, error) {
	name, err := call.operand("")
	if err != nil {
		return 0, err
	}
	if name != "" {
		source, found := toolSource(name)
		if !found {
			hint := cmp.Or(diag.DidYouMean(name, toolNames()), "gtr tools lists them")
			return 0, &diag.MachineError{Problem: "there is no tool " + name, Remedy: hint}
		}
		return 0, show(source)
	}
	var lines []string
	for _, name := range toolNames() {
		source, _ := toolSource(name)
		summary, _, _ := strings.Cut(option.Description(source), "\n")
		lines = append(lines, name+"\t"+summary)
	}
	return 0, show(columns(lines))
}

func version(call *invocation) (int, error) {
	if len(call.operands) > 0 {
		return 0, unexpected(call.operands[0], "")
	}
	return 0, show(versionLine() + "\n")
}

func versionLine() string {
	number := "(devel)"
	if build, known := debug.ReadBuildInfo(); known {
		number = cmp.Or(build.Main.Version, number)
	}
	return fmt.Sprintf("gtr %s %s %s/%s", number, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
