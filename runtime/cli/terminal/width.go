package terminal

import (
	"iter"
	"strings"

	"github.com/rivo/uniseg"
)

// glyphs splits a line into grapheme clusters, and yields each with its width in columns.
// An escape sequence is yielded whole, with a width of 0.
func glyphs(text string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for text != "" {
			glyph, _, width, _ := uniseg.FirstGraphemeClusterInString(text, -1)
			if rest, isSequence := strings.CutPrefix(text, "\x1b["); isSequence {
				glyph = text[:min(len(text), len(text)-len(strings.TrimLeft(rest, "0123456789;?"))+1)]
			}
			if !yield(glyph, width) {
				return
			}
			text = text[len(glyph):]
		}
	}
}

// Width returns how many columns a line takes.
func Width(text string) (columns int) {
	for _, w := range glyphs(text) {
		columns += w
	}
	return columns
}

const ellipsis = "..."

// cutEnd shortens a line to a number of columns, and marks the cut. It keeps all escape sequences,
// so a style that was turned on is also turned off.
func cutEnd(text string, columns int) string {
	if Width(text) <= columns {
		return text
	}
	var kept strings.Builder
	used, marked := len(ellipsis), false
	for glyph, w := range glyphs(text) {
		switch used += w; {
		case used <= columns, glyph[0] == '\x1b':
			kept.WriteString(glyph)
		case !marked:
			kept.WriteString(ellipsis)
			marked = true
		}
	}
	return kept.String()
}

// CutMiddle shortens plain text to a number of columns. It keeps more of the end
// than of the start, since that is where paths differ.
func CutMiddle(text string, columns int) string {
	total := Width(text)
	if total <= columns {
		return text
	}
	room := columns - len(ellipsis)
	var head, tail strings.Builder
	used := 0
	for glyph, w := range glyphs(text) {
		if used+w <= room/3 {
			head.WriteString(glyph)
		} else if total-used <= room-room/3 {
			tail.WriteString(glyph)
		}
		used += w
	}
	return head.String() + ellipsis + tail.String()
}

// grid lays words out in as many columns as fit, reading down.
func grid(words []string, columns int) (lines []string) {
	widest := 0
	for _, word := range words {
		widest = max(widest, Width(word)+2)
	}
	across := max(columns/max(widest, 1), 1)
	lines = make([]string, (len(words)+across-1)/across)
	for i, word := range words {
		lines[i%len(lines)] += word + strings.Repeat(" ", widest-Width(word))
	}
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return lines
}
