package diag

import (
	"fmt"
	"strings"
)

// An Error says that the script is wrong.
type Error struct {
	At      Span
	Message string
	Hint    string
	Notes   []Note
	// Standard is the error as standard Lua words it, if it is about syntax and Lua's words differ.
	Standard Note
}

// A Note points at a second place that explains an Error.
type Note struct {
	At      Span
	Message string
}

// Errorf returns an Error at a span.
func Errorf(at Span, format string, args ...any) *Error {
	return &Error{At: at, Message: fmt.Sprintf(format, args...)}
}

// WithHint sets the hint and returns e.
func (e *Error) WithHint(hint string) *Error {
	e.Hint = hint
	return e
}

// WithNote adds a note and returns e.
func (e *Error) WithNote(at Span, message string) *Error {
	e.Notes = append(e.Notes, Note{at, message})
	return e
}

// InLua sets Standard and returns e.
func (e *Error) InLua(standard Note) *Error {
	e.Standard = standard
	return e
}

// Error returns the whole report: place and message, excerpt, notes and hint.
func (e *Error) Error() string {
	var b strings.Builder
	if message := Abridge(e.Message, longestMessage); e.At.File == nil {
		b.WriteString(message)
	} else {
		fmt.Fprintf(&b, "%s: %s\n%s", e.At, message, e.At.Excerpt())
	}
	for _, note := range e.Notes {
		if note.At.File == nil {
			fmt.Fprintf(&b, "\nnote: %s", note.Message)
		} else {
			fmt.Fprintf(&b, "\n%s: note: %s", note.At, note.Message)
		}
	}
	return Hinted(b.String(), Abridge(e.Hint, longestMessage))
}

// longestMessage bounds a message, which may quote a name or a number of any length.
const longestMessage = 16 << 10

// Hinted returns a problem, and below it the hint if there is one.
func Hinted(problem, hint string) string {
	if hint == "" {
		return problem
	}
	return problem + "\nhint: " + hint
}

// A MachineError says that the kernel, or the user's privileges, lack something.
type MachineError struct {
	Problem string
	Remedy  string
}

func (e *MachineError) Error() string { return Hinted(e.Problem, e.Remedy) }

// An InternalError says that gtr itself is wrong. Dump is for the bug report,
// and is never part of the message.
type InternalError struct {
	Problem string
	Dump    string
}

func (e *InternalError) Error() string {
	return "internal error: " + e.Problem + "\nThis is a bug in gtr, not in your script."
}
