// Package terminal edits a line at the bottom of a terminal while other text
// scrolls by above it. It needs only the sequences of a VT100.
package terminal

import (
	"os"

	"golang.org/x/sys/unix"
)

// Is reports whether a file is a terminal.
func Is(file *os.File) bool {
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil
}

// Size returns a terminal's size, or the customary one if it does not tell.
func Size(file *os.File) (columns, rows int) {
	size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	if err != nil || size.Col == 0 || size.Row == 0 {
		return 80, 24
	}
	return int(size.Col), int(size.Row)
}

// TakesColour reports whether text for a file is to be coloured.
func TakesColour(file *os.File) bool {
	return Is(file) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// A Look is a way to set text apart.
type Look string

// The looks.
const (
	Bold Look = "\x1b[1m"
	Cyan Look = "\x1b[36m"
)

// Of returns text with the look.
func (l Look) Of(text string) string { return string(l) + text + "\x1b[0m" }

// Clear empties the screen, and puts the cursor at its top.
const Clear = "\x1b[H\x1b[J"

// makeRaw has each key arrive at once and unechoed, Ctrl-C among them.
func makeRaw(file *os.File) (restore func(), err error) {
	fd := int(file.Fd())
	usual, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return nil, err
	}
	raw := *usual
	raw.Iflag &^= unix.IXON | unix.ICRNL | unix.INLCR | unix.ISTRIP
	raw.Lflag &^= unix.ECHO | unix.ICANON | unix.ISIG | unix.IEXTEN
	raw.Cc[unix.VMIN], raw.Cc[unix.VTIME] = 1, 0
	// Restoring fails only on a terminal that has gone.
	return func() { _ = unix.IoctlSetTermios(fd, unix.TCSETS, usual) }, unix.IoctlSetTermios(fd, unix.TCSETS, &raw)
}
