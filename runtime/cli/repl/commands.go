package repl

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/session/live"
)

// A command is an entry that starts with a dot.
type command struct {
	name    string
	operand string // in brackets if it may be left out
	help    string
	run     func(operand string) error
}

func (r *REPL) commands() []command {
	return []command{
		{".help", "[NAME]", "show this help, or describe a function or command", r.help},
		{".list", "[-v] PATTERN", "list sites (-v adds their arguments), or show a 'struct NAME'", r.list},
		{".probes", "", "list the probes, with their hits, cost and losses", r.probes},
		{".detach", "[N...|all]", "detach the probes with these numbers, or by default the newest", r.detach},
		{".results", "", "show every aggregation", r.results},
		{".watch", "[EXPR]", "keep showing a value, or all results, above the prompt until Ctrl-C", r.startWatching},
		{".start", "", "start the command now, without waiting for the first probe", r.startNow},
		{".load", "FILE", "run a script as one entry", r.load},
		{".save", "FILE", "write the entries so far as a script for gtr run", r.save},
		{".quit", "", "leave the REPL, as Ctrl-D does", r.quit},
	}
}

func (r *REPL) commandNames() (names []string) {
	for _, c := range r.commands() {
		names = append(names, c.name)
	}
	return names
}

// isCommand reports whether an entry is a command. A letter must follow the dot, because the Lua expressions .5 and
// ... start with a dot too.
func isCommand(entry string) bool {
	rest, dotted := strings.CutPrefix(strings.TrimSpace(entry), ".")
	return dotted && rest != "" && rest[0] >= 'a' && rest[0] <= 'z'
}

func commandError(hint, format string, args ...any) error {
	return diag.Errorf(diag.Span{}, format, args...).WithHint(hint)
}

func (r *REPL) runCommand(entry string) error {
	name := strings.Fields(entry)[0]
	operand := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(entry), name))
	if name == ".exit" {
		name = ".quit"
	}
	i := slices.Index(r.commandNames(), name)
	if i < 0 {
		return commandError(cmp.Or(diag.DidYouMean(name, r.commandNames()), ".help lists them"), "there is no command %s", name)
	}
	c := r.commands()[i]
	switch {
	case operand != "" && c.operand == "":
		return commandError("", "%s takes nothing after it", name)
	case operand == "" && c.operand != "" && !strings.HasSuffix(c.operand, "]"):
		return commandError("", "the form is %s %s", name, c.operand)
	}
	return c.run(operand)
}

func unquoted(text string) string {
	if len(text) > 1 && strings.ContainsAny(text[:1], `"'`) && text[0] == text[len(text)-1] {
		return text[1 : len(text)-1]
	}
	return text
}

func (r *REPL) list(operand string) error {
	pattern, verbose := strings.CutPrefix(operand, "-v ")
	text, err := r.List(unquoted(strings.TrimSpace(pattern)), verbose)
	if err == nil && !verbose && strings.Count(text, "\n") == 1 {
		text, err = r.List(unquoted(pattern), true)
	}
	r.show(text)
	return err
}

func (r *REPL) probes(string) error {
	r.show(cmp.Or(r.Live.Probes.Stats(), "no probes yet"))
	return nil
}

func (r *REPL) detach(operand string) error {
	probes := r.Live.Probes.All()
	chosen := slices.DeleteFunc(slices.Clone(probes), func(p *live.Probe) bool { return !p.IsOn() })
	switch {
	case operand == "all":
	case operand == "" && len(chosen) > 0:
		chosen = chosen[len(chosen)-1:]
	case operand == "":
		return commandError("", "no probe is attached")
	default:
		chosen = nil
		for word := range strings.FieldsSeq(strings.ReplaceAll(operand, ",", " ")) {
			n, err := strconv.Atoi(word)
			if err != nil || n < 1 || n > len(probes) || !probes[n-1].IsOn() {
				return commandError(".probes shows their numbers", "there is no probe %s to detach", word)
			}
			chosen = append(chosen, probes[n-1])
		}
	}
	for _, m := range chosen {
		r.Live.Probes.Detach(m)
		r.Log.Notice("probe %d is off %v", m.Number, m)
		r.transcript = append(r.transcript, fmt.Sprintf("probes()[%d]:detach()", m.Number))
	}
	return nil
}

func (r *REPL) results(string) error {
	r.startIfReady()
	text, err := r.allResults()
	r.show(text)
	return err
}

func (r *REPL) allResults() (string, error) {
	snapshots, err := r.Live.Store.Snapshots()
	var reports []string
	for _, snapshot := range snapshots {
		reports = append(reports, r.Tables.Titled(snapshot))
	}
	return cmp.Or(strings.Join(reports, "\n\n"), "no probe adds to an aggregation yet"), err
}

func (r *REPL) load(name string) error {
	name = unquoted(name)
	file, err := os.Open(name)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", name, errors.Unwrap(err))
	}
	defer func() { _ = file.Close() }() // The file was only read.
	source, err := io.ReadAll(io.LimitReader(file, syntax.MaxSize+1))
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", name, errors.Unwrap(err))
	}
	r.prompt.SearchFirst(filepath.Dir(name))
	return r.enter(name, source)
}

func (r *REPL) quit(string) error {
	r.Session.Stop()
	return nil
}
