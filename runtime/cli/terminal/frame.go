package terminal

import (
	"slices"
	"strings"
	"unicode"
)

// A frame is rows for the screen, and where among them the cursor is.
type frame struct {
	rows        []string
	row, column int
}

// layOut wraps the text, with one prompt before its first line and another before the rest.
func (b *buffer) layOut(prompt, further string, columns int) (f frame) {
	var row strings.Builder
	used := 0
	start := func(text string) {
		row.Reset()
		row.WriteString(text)
		used = Width(text)
	}
	start(prompt)
	for i, r := range append(slices.Clip(b.text), '\n') {
		glyph := visible(r)
		if used+Width(glyph) > columns {
			f.rows = append(f.rows, row.String())
			start("")
		}
		if i == b.cursor {
			f.row, f.column = len(f.rows), used
		}
		if r == '\n' {
			f.rows = append(f.rows, row.String())
			start(further)
			continue
		}
		row.WriteString(glyph)
		used += Width(glyph)
	}
	return f
}

// visible returns how a character of the buffer is shown.
func visible(r rune) string {
	switch {
	case r == '\n':
		return ""
	case r == '\t':
		return "  "
	case unicode.IsControl(r):
		return "?"
	}
	return string(r)
}
