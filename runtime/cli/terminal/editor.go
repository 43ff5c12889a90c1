package terminal

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// An Editor reads entries at the bottom of a Screen. One goroutine uses it.
type Editor struct {
	Screen               *Screen
	History              *History
	Prompt, Continuation string // before an entry's first line, and before its others
	// IsComplete reports whether an entry is complete. If it is not, Enter starts a new line.
	IsComplete func(entry string) bool
	// Complete returns the word that ends the text before the cursor, and its possible
	// completions.
	Complete func(before string) (word string, choices []string)

	typeahead []key // keys that were typed while no entry was being read
	more      bool  // further input arrived together with the last key
	buffer    buffer
	recalled  int    // how many entries back in the history the buffer's text is; 0 for a new one
	draft     string // the new entry, saved while the history is being browsed
}

// ErrCancelled says that Ctrl-C cleared the line.
var ErrCancelled = errors.New("cancelled")

// Read returns the next entry. It fails with ErrCancelled, or io.EOF.
func (e *Editor) Read() (string, error) {
	e.buffer.set("")
	e.recalled = 0
	for {
		e.show(e.Prompt)
		k, open := e.nextKey()
		if k.name == "ctrl-r" {
			k = e.search()
		}
		switch text := e.buffer.String(); {
		case !open, k.name == "ctrl-d" && text == "":
			e.finishEntry("")
			return "", io.EOF
		case k.name == "ctrl-c":
			e.finishEntry("^C")
			return text, ErrCancelled
		case k.name == "enter" && e.IsComplete(text):
			e.finishEntry("")
			e.History.Add(text)
			return text, nil
		}
		e.press(k)
	}
}

func (e *Editor) press(k key) {
	b := &e.buffer
	switch k.name {
	case "":
		b.insert(k.text)
	case "enter":
		b.edit("end")
		b.insert("\n")
	case "alt-\r":
		b.insert("\n")
	case "up", "ctrl-p":
		e.move(-1)
	case "down", "ctrl-n":
		e.move(1)
	case "ctrl-i":
		e.complete()
	case "ctrl-l":
		e.Screen.clear()
	case "ctrl-z":
		e.Screen.suspend()
	default:
		b.edit(k.name)
	}
}

func (e *Editor) nextKey() (k key, open bool) {
	if open = len(e.typeahead) > 0; open {
		k, e.typeahead = e.typeahead[0], e.typeahead[1:]
	} else {
		k, open = <-e.Screen.keys
	}
	e.more = k.more
	return k, open
}

// HasInput reports whether more has been typed or pasted already.
func (e *Editor) HasInput() bool { return len(e.typeahead) > 0 || e.more }

// Await waits until done is closed, and saves the keys that are typed meanwhile for the next Read.
// At Ctrl-C it discards them, as a terminal does, and returns false.
func (e *Editor) Await(done <-chan struct{}) bool {
	for keys := e.Screen.keys; ; {
		select {
		case <-done:
			return true
		case k, open := <-keys:
			switch {
			case !open:
				keys = nil
			case k.name == "ctrl-c":
				e.typeahead = nil
				return false
			default:
				e.typeahead = append(e.typeahead, k)
			}
		}
	}
}

func (e *Editor) show(prompt string) {
	shown := buffer{text: slices.Clone(e.buffer.text), cursor: e.buffer.cursor}
	e.Screen.setInput(func(columns int) frame { return shown.layOut(prompt, e.Continuation, columns) })
}

// finishEntry writes the entry, followed by mark, as scrolling text, and clears the input rows.
func (e *Editor) finishEntry(mark string) {
	e.Screen.endInput(strings.Join(e.buffer.layOut(e.Prompt, e.Continuation, math.MaxInt).rows, "\n") + mark)
}

// move moves the cursor a line up (-1) or down (1). From the entry's first or last line, it moves
// through the history instead.
func (e *Editor) move(step int) {
	entries, to := e.History.entries, e.recalled-step
	if e.buffer.changeLine(step) || to < 0 || to > len(entries) {
		return
	}
	if e.recalled == 0 {
		e.draft = e.buffer.String()
	}
	if e.recalled = to; to == 0 {
		e.buffer.set(e.draft)
	} else {
		e.buffer.set(entries[len(entries)-to])
	}
}

// search is the incremental history search of Ctrl-R. It returns the key that ended the search.
func (e *Editor) search() key {
	entries, original := e.History.entries, e.buffer.String()
	var query buffer
	for at, label := len(entries), "search"; ; {
		e.show(fmt.Sprintf("(%s '%s') ", label, query.String()))
		k, _ := e.nextKey()
		from := min(at, len(entries)-1)
		switch {
		case k.text != "":
			query.insert(strings.Join(strings.FieldsFunc(k.text, func(r rune) bool { return r < ' ' }), " "))
		case k.name == "ctrl-h":
			query.edit(k.name)
			from = len(entries) - 1
		case k.name == "ctrl-r":
			from = at - 1
		case k.name == "ctrl-g":
			e.buffer.set(original)
			return key{}
		default:
			return k
		}
		for label = "no match for"; from >= 0; from-- {
			if before, _, found := strings.Cut(entries[from], query.String()); found {
				at, label, e.recalled = from, "search", len(entries)-from
				e.buffer.set(entries[at])
				e.buffer.cursor = utf8.RuneCountInString(before)
				break
			}
		}
	}
}

// complete handles Tab. It inserts the common prefix of the completions, or lists them if that
// adds nothing. At the start of a line it indents.
func (e *Editor) complete() {
	b := &e.buffer
	if b.back(b.cursor, func(r rune) bool { return r == ' ' || r == '\t' }) == b.back(b.cursor, inLine) {
		b.insert("  ")
		return
	}
	word, choices := e.Complete(b.before())
	if len(choices) == 0 {
		return
	}
	common := []rune(choices[0])
	for _, choice := range choices {
		for !strings.HasPrefix(choice, string(common)) {
			common = common[:len(common)-1]
		}
	}
	if rest, _ := strings.CutPrefix(string(common), word); rest != "" {
		b.insert(rest)
	} else if len(choices) > 1 {
		e.list(choices)
	}
}

func (e *Editor) list(choices []string) {
	columns, rows := Size(e.Screen.out)
	lines := grid(choices, columns)
	if room := max(rows-4, 1); len(lines) > room {
		shown := len(choices) * room / len(lines)
		lines = append(grid(choices[:shown], columns), fmt.Sprintf("... and %d more", len(choices)-shown))
	}
	e.finishEntry("\n" + strings.Join(lines, "\n"))
}
