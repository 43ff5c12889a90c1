package diag

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Lookalike is a character that web pages and word processors put in place of plain ASCII, such
// as a curly quote.
type Lookalike struct {
	Name  string // with its code: "no-break space (U+00A0)"
	Plain string // what to type instead, or "" if it should just be deleted
	hint  string
}

// Hint says how to correct it.
func (l Lookalike) Hint() string { return "pasting from a page does this; " + l.hint }

// LookalikeAt returns the lookalike that text starts with, if any.
func LookalikeAt(text string) (Lookalike, bool) {
	r, _ := utf8.DecodeRuneInString(text)
	code := fmt.Sprintf(" (%U)", r)
	switch {
	case r < utf8.RuneSelf:
	case strings.ContainsRune("“”„‟‘’‚‛", r):
		return Lookalike{"curly quote " + string(r) + code, `"`, `type a straight quote, as in "text"`}, true
	case r == '\u00a0', r == '\u202f', r == '\u2007':
		return Lookalike{"no-break space" + code, " ", "type an ordinary space"}, true
	case unicode.IsSpace(r):
		return Lookalike{"typographic space" + code, " ", "type an ordinary space"}, true
	case unicode.Is(unicode.Cf, r):
		return Lookalike{"invisible character" + code, "", "delete it, or type the line again"}, true
	case unicode.Is(unicode.Pd, r), r == '−':
		return Lookalike{"dash " + string(r) + code, "-", "type - or --"}, true
	case r == '…':
		return Lookalike{"ellipsis" + code, "...", "type three dots"}, true
	}
	return Lookalike{}, false
}

// Lookalikes lists the lookalikes in text.
func Lookalikes(text string) (all []Lookalike) {
	for i, r := range text {
		if r < utf8.RuneSelf {
			continue
		}
		if l, found := LookalikeAt(text[i:]); found {
			all = append(all, l)
		}
	}
	return all
}

// LookalikeHint returns a hint that names the first lookalike in text, as the likely reason why
// text was not recognised. It returns "" if there is none.
func LookalikeHint(text string) string {
	all := Lookalikes(text)
	if len(all) == 0 {
		return ""
	}
	return "mind the " + all[0].Name + ": " + all[0].Hint()
}
