// Package terminal is the REPL's line editor. It edits an entry at the bottom of a
// terminal while other text scrolls by above it, using only the escape sequences of a VT100.
//
// A Screen owns the terminal and redraws its last rows, a Stream writes the scrolling text,
// and an Editor turns key presses into entries. Terminal modes come from golang.org/x/term,
// and the width of text from github.com/rivo/uniseg.
//
// The editor itself is written by hand, because it must share the screen. While an entry of
// several lines is being typed, events scroll above it, a pinned table is redrawn in place,
// and output that comes too fast is held back. The editor in x/term handles one line and has
// no such rows.
//
// It imports none of gtr's other packages.
package terminal

import (
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Is reports whether a file is a terminal.
func Is(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Size returns a terminal's size, or 80 by 24 if it reports none.
func Size(file *os.File) (columns, rows int) {
	columns, rows, err := term.GetSize(int(file.Fd()))
	if err != nil || columns == 0 || rows == 0 {
		return 80, 24
	}
	return columns, rows
}

// TakesColour reports whether output to a file should be coloured.
func TakesColour(file *os.File) bool {
	return Is(file) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// A Style is the escape sequence that turns on a text style.
type Style string

// The styles.
const (
	Bold Style = "\x1b[1m"
	Cyan Style = "\x1b[36m"
)

// Of returns text in the style, followed by a reset.
func (s Style) Of(text string) string { return string(s) + text + "\x1b[0m" }

// Clear empties the screen, and puts the cursor at its top.
const Clear = "\x1b[H\x1b[J"

// makeRaw puts a terminal in raw mode, in which each key arrives at once and is not echoed.
// Ctrl-C then arrives as a key, and sends no signal.
func makeRaw(file *os.File) (restore func(), err error) {
	fd := int(file.Fd())
	usual, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	// MakeRaw also turns off output processing, and has no option to leave it on. Without it,
	// a newline from gtr or from the traced command would not return to the first column.
	if raw, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil {
		raw.Oflag |= unix.OPOST
		_ = unix.IoctlSetTermios(fd, unix.TCSETS, raw)
	}
	// From here on, a call fails only if the terminal has gone, which also ends the input.
	return func() { _ = term.Restore(fd, usual) }, nil
}
