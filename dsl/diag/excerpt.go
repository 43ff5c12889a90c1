package diag

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// excerptReach is how many bytes of a long line are shown on each side of the caret.
const excerptReach = 200

// Excerpt returns the line of s, and below it a caret under s.
func (s Span) Excerpt() string {
	s = s.Original()
	before := s.linePrefix()
	after, _, _ := strings.Cut(s.File.Text[s.Start:], "\n")
	if len(before) > excerptReach {
		before = "..." + before[characterStart(before, len(before)-excerptReach):]
	}
	after = Abridge(after, excerptReach)
	marked := visible(after[:min(s.End-s.Start, len(after))])
	tail := strings.Repeat("~", max(len(blanked(marked))-1, 0))
	return "  " + visible(before+after) + "\n  " + blanked(visible(before)) + "^" + tail
}

// Abridge cuts text after about so many bytes, and marks the cut.
func Abridge(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return text[:characterStart(text, most)] + "..."
}

func characterStart(text string, offset int) int {
	for i := offset; i > max(offset-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(text[i]) {
			return i
		}
	}
	return offset
}

// visible replaces control characters, which a terminal would act on, and bytes that are not UTF-8.
func visible(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// blanked returns white space that is as wide as text. It keeps the tabs, so it is right for any
// tab width.
func blanked(text string) string {
	parts := strings.Split(text, "\t")
	for i, part := range parts {
		parts[i] = strings.Repeat(" ", uniseg.StringWidth(part))
	}
	return strings.Join(parts, "\t")
}
