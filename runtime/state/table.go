package state

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"gtr/runtime/datum"
)

// A table is columns of equal length, whose first cells are the headings.
type table []column

type column struct {
	cells  []string
	layout layout
}

type layout uint8

const (
	leftAligned layout = iota
	rightAligned
	below // on lines of its own, under the rest of the row
)

func (t table) addRow(cells ...string) {
	for i, cell := range cells {
		t[i].cells = append(t[i].cells, cell)
	}
}

func (t table) String() string {
	if len(t) == 0 {
		return ""
	}
	widths := make([]int, len(t))
	for i, c := range t {
		for _, cell := range c.cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var text []byte
	for row := range t[0].cells {
		var under string
		for i, c := range t {
			cell := c.cells[row]
			padding := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell))
			switch {
			case c.layout == leftAligned:
				text = append(text, cell+padding+"  "...)
			case c.layout == rightAligned:
				text = append(text, padding+cell+"  "...)
			case row > 0:
				under += datum.Indent(cell) + "\n\n"
			}
		}
		text = append(append(bytes.TrimRight(text, " "), '\n'), under...)
	}
	return string(bytes.TrimRight(text, "\n"))
}
