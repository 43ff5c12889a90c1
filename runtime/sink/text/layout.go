package text

import (
	"bytes"
	"math"
	"strings"

	"gtr/runtime/cli/terminal"
)

// A Style fits tables to a terminal. The zero Style uses no colour and truncates nothing.
type Style struct {
	Columns func() int
	Colour  bool
}

func (s Style) columns() int {
	if s.Columns == nil {
		return math.MaxInt
	}
	return s.Columns()
}

func (s Style) paint(look terminal.Style, text string) string {
	if !s.Colour || text == "" {
		return text
	}
	return look.Of(text)
}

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

const gutter = "  "

// widths returns the width of each column, which is 0 for one whose layout is below.
func (t table) widths() []int {
	widths := make([]int, len(t))
	for i, c := range t {
		for _, cell := range c.cells {
			if c.layout != below {
				widths[i] = max(widths[i], terminal.Width(cell))
			}
		}
	}
	return widths
}

func totalWidth(widths []int) (columns int) {
	for _, width := range widths {
		columns += width + len(gutter)
	}
	return columns - len(gutter)
}

// fit returns the columns' widths on a terminal that has so many columns of characters.
// It narrows the widest text column first, and never one of numbers.
func (t table) fit(columns int) []int {
	const narrowest = 16
	widths := t.widths()
	for totalWidth(widths) > columns {
		widest := -1
		for i, c := range t {
			if c.layout == leftAligned && widths[i] > narrowest && (widest < 0 || widths[i] > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	return widths
}

const indent = "    "

// sizeOfStacks returns roughly how much text the rows with stacks take. That can be hundreds of megabytes, which
// would be slow to grow by steps.
func (t table) sizeOfStacks() (size int) {
	const usualRow = 64
	for _, c := range t {
		for _, cell := range c.cells {
			if c.layout == below {
				size += usualRow + len(cell) + len(indent)*strings.Count(cell, "\n")
			}
		}
	}
	return size
}

func (t table) draw(style Style) string {
	if len(t) == 0 {
		return ""
	}
	widths := t.fit(style.columns())
	text, under := make([]byte, 0, t.sizeOfStacks()), []byte(nil)
	for row := range t[0].cells {
		start := len(text)
		under = under[:0]
		for i, c := range t {
			cell := c.cells[row]
			if c.layout == below {
				// A stack may be empty, as the kernel stack of a sample in user code is.
				if cell != "" {
					for line := range strings.Lines(cell) {
						under = append(append(under, indent...), line...)
					}
					under = append(under, "\n\n"...)
				}
				continue
			}
			cell = terminal.CutMiddle(cell, widths[i])
			if padding := strings.Repeat(" ", widths[i]-terminal.Width(cell)); c.layout == leftAligned {
				text = append(append(append(text, cell...), padding...), gutter...)
			} else {
				text = append(append(append(text, padding...), cell...), gutter...)
			}
		}
		if text = text[:start+len(bytes.TrimRight(text[start:], " "))]; row == 0 {
			text, under = append(text[:0], style.paint(terminal.Bold, string(text))...), nil
		}
		text = append(append(text, '\n'), under...)
	}
	return string(bytes.TrimRight(text, "\n"))
}
