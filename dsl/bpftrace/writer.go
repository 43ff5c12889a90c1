package bpftrace

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gtr/dsl/bpftrace/ast"
	"gtr/dsl/diag"
)

// lines are the statements of a Lua block so far. One may take several lines of text.
type lines struct {
	all []string
	// pendingReturn is one more than the index of a return that no statement follows yet.
	pendingReturn int
}

// line adds a statement.
func (t *translator) line(format string, args ...any) {
	out, statement := t.out, fmt.Sprintf(format, args...)
	// Lua allows a return only at the end of a block.
	if out.pendingReturn > 0 {
		out.all[out.pendingReturn-1] = strings.Replace(out.all[out.pendingReturn-1], "return", "do return end", 1)
	}
	out.pendingReturn = choose(statement == "return", len(out.all)+1, 0)
	out.all = append(out.all, t.origins.mark(t.statementAt, statement))
}

// comments adds a comment for each of the notes.
func (t *translator) comments(notes []string) {
	for _, note := range notes {
		if all := t.out.all; note != ast.Blank {
			t.out.all = append(all, comment(note))
		} else if len(all) > 0 && all[len(all)-1] != "" {
			t.out.all = append(all, "")
		}
	}
}

func comment(note string) string {
	// Lua would take two brackets for the start of a long comment.
	return "--" + choose(strings.HasPrefix(note, "["), " ", "") + printable(note)
}

// printable replaces control characters, some of which the marks of origins are made of.
func printable(text string) string {
	return strings.Map(func(r rune) rune { return choose(unicode.IsControl(r) && r != '\t' && r != '\n', ' ', r) }, text)
}

// withNotes writes a statement between its comments.
func (t *translator) withNotes(notes ast.Notes, write func()) {
	t.comments(notes.Before)
	before := len(t.out.all)
	if write(); notes.After != "" && len(t.out.all) > before {
		t.out.all[len(t.out.all)-1] += " " + comment(notes.After)
	} else if notes.After != "" {
		t.comments([]string{notes.After})
	}
}

// capture returns the lines that write adds, and keeps them out of the current block.
func (t *translator) capture(write func()) string {
	outer := t.out
	t.out = &lines{}
	write()
	text := strings.TrimRight(strings.Join(t.out.all, "\n"), "\n")
	t.out = outer
	return text
}

// indented returns the lines of a block as they stand between its opening and its end.
func indented(block string) string {
	var b strings.Builder
	for line := range strings.Lines(block) {
		b.WriteString(choose(line == "\n", "", "  ") + line)
	}
	return "\n" + b.String() + choose(block == "", "", "\n")
}

// origins has the places in the script that generated text comes from. While text is being put together, a
// stretch of it is marked with a start, the number of its place, a separator, and after the stretch an end.
type origins struct {
	places  []diag.Span
	numbers map[diag.Span]int
}

const markStart, markSeparator, markEnd = "\x01", "\x02", "\x03"

func (o *origins) mark(at diag.Span, code string) string {
	n, known := o.numbers[at]
	if !known {
		if o.numbers == nil {
			o.numbers = map[diag.Span]int{}
		}
		n, o.places = len(o.places), append(o.places, at)
		o.numbers[at] = n
	}
	return markStart + strconv.Itoa(n) + markSeparator + code + markEnd
}

// file removes the marks from a text, and returns it as a file that knows its origins.
func (o *origins) file(name, marked string) *diag.File {
	// From each offset on, the innermost open mark is that of the place.
	type change struct {
		offset int
		place  diag.Span
	}
	var plain strings.Builder
	changes, open := []change{{}}, []diag.Span{{}}
	for {
		i := strings.IndexAny(marked, markStart+markEnd)
		if i < 0 {
			break
		}
		if plain.WriteString(marked[:i]); marked[i:i+1] == markEnd {
			open, marked = open[:len(open)-1], marked[i+1:]
		} else {
			digits, rest, _ := strings.Cut(marked[i+1:], markSeparator)
			n, _ := strconv.Atoi(digits)
			open, marked = append(open, o.places[n]), rest
		}
		changes = append(changes, change{plain.Len(), open[len(open)-1]})
	}
	file := diag.NewFile(name, plain.String()+marked)
	file.Origin = func(offset int) diag.Span {
		after, _ := slices.BinarySearchFunc(changes, offset+1, func(c change, offset int) int { return cmp.Compare(c.offset, offset) })
		return changes[after-1].place
	}
	return file
}

// located marks a value's code with its place in the script, for messages about what it reads or loses.
func (t *translator) located(at diag.Span, v value) value {
	v.code = t.origins.mark(at, v.code)
	return v
}
