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
	// Read returns an entry. It fails with io.EOF or terminal.ErrCancelled.
	Read() (string, error)
	// HasInput reports whether more is waiting.
	HasInput() bool
	// Await returns when done is closed, or with false at Ctrl-C.
	Await(done <-chan struct{}) bool
}

// A Terminal is where a person types.
type Terminal struct {
	Screen  *terminal.Screen
	Results *terminal.Stream
	History *terminal.History
}

type terminalInput struct {
	terminal.Editor
	results *terminal.Stream
}

// OnTerminal returns a REPL with prompts and line editing.
func OnTerminal(config Config, t Terminal) *REPL {
	r := newREPL(config)
	r.input = &terminalInput{results: t.Results, Editor: terminal.Editor{
		Screen: t.Screen, History: t.History, Prompt: "gtr> ", Continuation: "...> ", IsComplete: isWhole,
		Complete: func(before string) (word string, choices []string) {
			r.do(func() { word, choices = r.complete(before) })
			return word, choices
		},
	}}
	t.Results.Limit(true)
	return r
}

// screen returns nil for a pipe.
func (r *REPL) screen() *terminal.Screen {
	if t, is := r.input.(*terminalInput); is {
		return t.Screen
	}
	return nil
}

// limit says whether the results from here on may be held back.
func (r *REPL) limit(limited bool) {
	_ = r.Results.Flush() // reported when the run ends
	if t, is := r.input.(*terminalInput); is {
		t.results.Limit(limited)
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
		case entry.Len() <= syntax.MaxSize && !isWhole(entry.String()):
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

// entriesOf cuts up a paste of several entries. Lua that can run as one does, so
// that the probes of a script attach together.
func entriesOf(text string) (entries []string) {
	if _, err := parse(text); !isCommand(text) && (err == nil || !slices.ContainsFunc(strings.Split(text, "\n"), isCommand)) {
		return []string{text}
	}
	var entry string
	for line := range strings.Lines(text) {
		if entry += line; isWhole(entry) {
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

func isWhole(text string) bool {
	_, err := parse(text)
	return isCommand(text) || !syntax.IsIncomplete(err)
}
