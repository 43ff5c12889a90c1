package terminal

import (
	"strings"
	"unicode"
)

// A frame is the rows to draw at the bottom of the screen, and the cursor's place in them.
type frame struct {
	rows        []string
	row, column int
}

// layOut wraps the text to a number of columns. It puts prompt before the first line, and
// continuation before each of the others.
func (b *buffer) layOut(prompt, continuation string, columns int) (f frame) {
	var row strings.Builder
	used := 0
	start := func(text string) {
		row.Reset()
		row.WriteString(text)
		used = Width(text)
	}
	start(prompt)
	toCursor, placed := len(visible(b.before())), false // in bytes
	for glyph, width := range glyphs(visible(b.String()) + "\n") {
		if used+width > columns {
			f.rows = append(f.rows, row.String())
			start("")
		}
		if toCursor <= 0 && !placed {
			f.row, f.column, placed = len(f.rows), used, true
		}
		if toCursor -= len(glyph); glyph == "\n" {
			f.rows = append(f.rows, row.String())
			start(continuation)
			continue
		}
		row.WriteString(glyph)
		used += width
	}
	return f
}

// visible replaces the characters that a terminal would act on, except for newlines.
func visible(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return '?'
		}
		return r
	}, strings.ReplaceAll(text, "\t", "  "))
}
