package repl

import (
	"bufio"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/dsl/syntax"
	"gtr/runtime/cli/terminal"
)

// An input is a terminal or a pipe.
type input interface {
	// Read returns the next entry. It returns io.EOF at the end of the input, and terminal.ErrCancelled at Ctrl-C.
	Read() (string, error)
	// HasInput reports whether more is waiting.
	HasInput() bool
	// Await waits until done is closed and returns true, or returns false if Ctrl-C is pressed first.
	Await(done <-chan struct{}) bool
}

// A Terminal has what a REPL needs for interactive use.
type Terminal struct {
	Screen  *terminal.Screen
	Results *terminal.Stream
	History *terminal.History
}

// OnTerminal returns a REPL with prompts and line editing.
func OnTerminal(config Config, t Terminal) *REPL {
	r := newREPL(config)
	r.screen, r.stream = t.Screen, t.Results
	r.input = &terminal.Editor{
		Screen: t.Screen, History: t.History, Prompt: "gtr> ", Continuation: "...> ", IsComplete: isComplete,
		Complete: func(before string) (word string, choices []string) {
			r.do(func() { word, choices = r.complete(before) })
			return word, choices
		},
	}
	t.Results.Limit(true)
	return r
}

// limit turns on or off the limiting of results, which stops busy probes from flooding the terminal. It first
// flushes the results so far, so that the change affects only later ones.
func (r *REPL) limit(limited bool) {
	_ = r.Results.Flush() // The session reports a failure when the run ends.
	if r.stream != nil {
		r.stream.Limit(limited)
	}
}

// OnPipe returns a REPL that shows no prompts.
func OnPipe(config Config, file *os.File) *REPL {
	r := newREPL(config)
	r.input = &pipe{file: file, lines: bufio.NewReader(file)}
	return r
}

type pipe struct {
	file  *os.File
	lines *bufio.Reader
	begun bool
}

func (p *pipe) Read() (string, error) {
	if !p.begun {
		p.begun, p.lines = true, syntax.AsUTF8(p.lines)
	}
	var entry strings.Builder
	for {
		line, err := p.lines.ReadString('\n')
		entry.WriteString(line)
		switch {
		case errors.Is(err, io.EOF) && entry.Len() > 0:
		case err != nil:
			return "", err
		case entry.Len() <= syntax.MaxSize && !isComplete(entry.String()):
			continue
		}
		return strings.TrimRight(entry.String(), "\r\n"), nil
	}
}

func (p *pipe) HasInput() bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(p.file.Fd()), Events: unix.POLLIN}}, 0)
	return p.lines.Buffered() > 0 || ready > 0
}

func (p *pipe) Await(done <-chan struct{}) bool {
	<-done
	return true
}

// entriesOf splits pasted text into entries. Text that is all Lua stays one entry, so that the probes of a pasted
// script attach together.
func entriesOf(text string) (entries []string) {
	if _, err := parse(text); !isCommand(text) && (err == nil || !slices.ContainsFunc(strings.Split(text, "\n"), isCommand)) {
		return []string{text}
	}
	var entry string
	for line := range strings.Lines(text) {
		if entry += line; isComplete(entry) {
			entries, entry = append(entries, strings.TrimSuffix(entry, "\n")), ""
		}
	}
	return append(entries, entry)
}

func parse(text string) (*syntax.Function, error) {
	file, err := syntax.Decode("", []byte(text))
	if err != nil {
		return nil, err
	}
	return syntax.ParseEntry(file)
}

func isComplete(text string) bool {
	_, err := parse(text)
	return isCommand(text) || !syntax.IsIncomplete(err)
}
