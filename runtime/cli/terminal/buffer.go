package terminal

import (
	"slices"
	"unicode"
)

// A buffer is the text being edited, which may have several lines.
type buffer struct {
	text   []rune
	cursor int
	killed []rune // what Ctrl-Y inserts
}

func (b *buffer) String() string { return string(b.text) }
func (b *buffer) before() string { return string(b.text[:b.cursor]) }

func (b *buffer) set(text string) {
	b.text = []rune(text)
	b.cursor = len(b.text)
}

func (b *buffer) insert(text string) {
	runes := []rune(text)
	b.text = slices.Insert(b.text, b.cursor, runes...)
	b.cursor += len(runes)
}

// remove deletes the text between the cursor and another position, and returns it.
func (b *buffer) remove(to int) []rune {
	start, end := min(b.cursor, to), max(b.cursor, to)
	removed := slices.Clone(b.text[start:end])
	b.text, b.cursor = slices.Delete(b.text, start, end), start
	return removed
}

// back and forward start at a position, skip all characters of a kind, and return the new
// position.
func (b *buffer) back(from int, kind func(rune) bool) int {
	for from > 0 && kind(b.text[from-1]) {
		from--
	}
	return from
}

func (b *buffer) forward(from int, kind func(rune) bool) int {
	for from < len(b.text) && kind(b.text[from]) {
		from++
	}
	return from
}

func inLine(r rune) bool   { return r != '\n' }
func inWord(r rune) bool   { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
func notWord(r rune) bool  { return !inWord(r) }
func notSpace(r rune) bool { return !unicode.IsSpace(r) }

// edit performs the action of a key that moves the cursor, deletes or yanks. It ignores other
// keys.
func (b *buffer) edit(name string) {
	left, right := max(b.cursor-1, 0), min(b.cursor+1, len(b.text))
	home, end := b.back(b.cursor, inLine), b.forward(b.cursor, inLine)
	wordLeft, wordRight := b.back(b.back(b.cursor, notWord), inWord), b.forward(b.forward(b.cursor, notWord), inWord)
	switch name {
	case "left", "ctrl-b":
		b.cursor = left
	case "right", "ctrl-f":
		b.cursor = right
	case "home", "ctrl-a":
		b.cursor = home
	case "end", "ctrl-e":
		b.cursor = end
	case "alt-b":
		b.cursor = wordLeft
	case "alt-f":
		b.cursor = wordRight
	case "ctrl-h":
		b.remove(left)
	case "delete", "ctrl-d":
		b.remove(right)
	case "ctrl-u":
		b.killed = b.remove(home)
	case "ctrl-k":
		b.killed = b.remove(end)
	case "ctrl-w":
		b.killed = b.remove(b.back(b.back(b.cursor, unicode.IsSpace), notSpace))
	case "alt-\x7f":
		b.killed = b.remove(wordLeft)
	case "alt-d":
		b.killed = b.remove(wordRight)
	case "ctrl-y":
		b.insert(string(b.killed))
	}
}

// changeLine moves the cursor a line up (-1) or down (1), and reports whether there is one.
func (b *buffer) changeLine(step int) bool {
	home, end := b.back(b.cursor, inLine), b.forward(b.cursor, inLine)
	start := end + 1
	if step < 0 {
		start = b.back(home-1, inLine)
	}
	if start < 0 || start > len(b.text) {
		return false
	}
	b.cursor = min(start+b.cursor-home, b.forward(start, inLine))
	return true
}
