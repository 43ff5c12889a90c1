package main

import (
	"fmt"
	"strings"

	"gtr/compiler/builtin"
	"gtr/compiler/builtin/manual"
)

func man(call *invocation) (int, error) {
	folder, err := call.operand("")
	switch {
	case err != nil:
		return 0, err
	case folder == "":
		return 0, show(mainPage())
	}
	files := map[string]string{"man1/gtr.1": mainPage(), "man7/gtr-lua.7": builtinsPage()}
	for _, c := range commands() {
		files["man1/gtr-"+c.name+".1"] = commandPage(c)
	}
	return 0, writeFiles(folder, files)
}

// A page is a man page being written.
type page struct{ strings.Builder }

func newPage(name string, section int, summary string) *page {
	p := &page{}
	fmt.Fprintf(p, ".TH %s %d \"\" \"gtr %s\"\n.nh\n.ad l\n", strings.ToUpper(name), section, release)
	p.section("NAME", name+" - "+strings.ToLower(summary[:1])+summary[1:])
	return p
}

func roff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", "", "^", `\(ha`, "~", `\(ti`).Replace(text)
	if strings.HasPrefix(text, ".") {
		return `\&` + text
	}
	return text
}

func (p *page) section(title string, paragraphs ...string) {
	fmt.Fprintf(p, ".SH %s\n", strings.ToUpper(title))
	for i, paragraph := range paragraphs {
		if i > 0 {
			p.WriteString(".PP\n")
		}
		p.WriteString(roff(paragraph) + "\n")
	}
}

// items writes a section that is a list. Each line is a term, a tab, and the term's meaning.
func (p *page) items(title string, lines []string) {
	p.section(title)
	for _, line := range lines {
		term, meaning, _ := strings.Cut(line, "\t")
		fmt.Fprintf(p, ".TP\n\\fB%s\\fR\n%s\n", roff(strings.TrimSpace(term)), roff(meaning))
	}
}

func mainPage() string {
	p := newPage("gtr", 1, "A Linux tracer that is scripted in Lua")
	p.section("SYNOPSIS", "gtr COMMAND [flags] ...")
	p.section("DESCRIPTION",
		"gtr compiles the probe functions of a Lua script to BPF, attaches them to system calls, tracepoints, kernel and user "+
			"functions and perf events, and runs the rest of the script in user space to handle their results. "+
			"Tracing needs root, or CAP_BPF and CAP_PERFMON.",
		"With no command, gtr starts the REPL if its standard input is a terminal, and otherwise reads a script from standard input. "+
			"An executable script that starts with #!/usr/bin/env gtr can be run directly.")
	p.items("COMMANDS", commandLines())
	p.items("EXAMPLES", firstExamples())
	var toolLines, others []string
	for _, t := range allTools() {
		if t.folder == "" {
			toolLines = append(toolLines, t.name+"\t"+t.summary())
		}
	}
	p.items("TOOLS", toolLines)
	p.items("ENVIRONMENT", []string{
		"GTR_PATH\tThe directories to search for modules and tools, separated by colons.",
		"GTR_HISTORY\tThe REPL's history file. The default is ~/.local/state/gtr/history.jsonl. If it is empty, no history is kept.",
		"DEBUGINFOD_URLS\tThe servers from which to fetch debug files, separated by spaces. Without it, gtr contacts none.",
		"NO_COLOR\tIf set, turns colour off.",
	})
	p.section("EXIT STATUS", "The status is 2 if the command line is wrong, and 1 after any other error. "+
		"Otherwise it is n if the script called exit(n), or the traced command's status if that command ended, or 0.")
	for _, name := range commandNames() {
		others = append(others, "gtr-"+name+"(1)")
	}
	p.section("SEE ALSO", strings.Join(append(others, "gtr-lua(7)"), ", "),
		"The packages install the full manual, which has a tutorial, in /usr/share/doc/gtr or /usr/local/share/doc/gtr.")
	return p.String()
}

func commandPage(c command) string {
	p := newPage("gtr-"+c.name, 1, c.summary)
	p.section("SYNOPSIS", c.usage())
	p.items("OPTIONS", flagLines(newInvocation(c).flags))
	p.items("EXAMPLES", c.examples)
	p.section("SEE ALSO", "gtr(1), gtr-lua(7)")
	return p.String()
}

func builtinsPage() string {
	p := newPage("gtr-lua", 7, "The functions that gtr's scripts can call")
	for _, group := range builtin.Groups() {
		var lines []string
		for _, b := range group.Builtins {
			lines = append(lines, fmt.Sprintf("%s\t%s Available in %s.", strings.Join(manual.Forms(b), ", "), b.Doc, manual.Where(b.Side)))
		}
		p.items(group.Title, lines)
	}
	p.section("SEE ALSO", "gtr(1)")
	return p.String()
}
