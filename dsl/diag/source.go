// Package diag defines source positions, and gtr's three kinds of error: an Error says that the
// script is wrong, a MachineError that the machine lacks something, and an InternalError that gtr
// itself is wrong. It also formats excerpts of source, and suggests names that are close to a
// misspelt one.
//
// Every other package may import it, and it imports nothing of gtr.
package diag

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A File is the text of a script or module. Its lines end in "\n".
type File struct {
	Name string
	Text string
	// Origin is set if the file is a translation. It returns the place in the user's own file that an
	// offset in this one comes from, or the zero Span. Messages show that place.
	Origin func(offset int) Span

	lineStarts []int
}

// NewFile indexes the lines of text.
func NewFile(name, text string) *File {
	starts := []int{0}
	for i := range len(text) {
		if text[i] == '\n' {
			starts = append(starts, i+1)
		}
	}
	return &File{Name: name, Text: text, lineStarts: starts}
}

// Line returns the text of line n, counted from 1, without its ending.
func (f *File) Line(n int) string {
	line, _, _ := strings.Cut(f.Text[f.lineStarts[n-1]:], "\n")
	return line
}

// A Span is the bytes [Start, End) of a file. The zero Span means that there is no position.
type Span struct {
	File       *File
	Start, End int
}

// To returns the span from the start of s to the end of last.
func (s Span) To(last Span) Span {
	return Span{s.File, s.Start, last.End}
}

// Text returns the source that s covers.
func (s Span) Text() string {
	return s.File.Text[s.Start:s.End]
}

// Line returns the line on which s starts, from 1.
func (s Span) Line() int {
	n, _ := slices.BinarySearch(s.File.lineStarts, s.Start+1)
	return n
}

// Column returns the character at which s starts in its line, from 1.
func (s Span) Column() int {
	return utf8.RuneCountInString(s.linePrefix()) + 1
}

// LineStart returns the offset of the line on which s starts.
func (s Span) LineStart() int {
	return s.File.lineStarts[s.Line()-1]
}

func (s Span) linePrefix() string {
	return s.File.Text[s.LineStart():s.Start]
}

// Original returns the place in the user's own file.
func (s Span) Original() Span {
	if s.File != nil && s.File.Origin != nil {
		if from := s.File.Origin(s.Start); from.File != nil {
			return from.Original()
		}
	}
	return s
}

// IsTranslated reports whether s is in code that gtr wrote for a script in another language.
func (s Span) IsTranslated() bool { return s.Original() != s }

// String returns FILE:LINE:COL.
func (s Span) String() string {
	if s = s.Original(); s.File == nil {
		return "?"
	}
	return fmt.Sprintf("%s:%d:%d", s.File.Name, s.Line(), s.Column())
}

// FileAndLine returns FILE:LINE.
func (s Span) FileAndLine() string {
	s = s.Original()
	return fmt.Sprintf("%s:%d", s.File.Name, s.Line())
}
