package syntax

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"gtr/dsl/diag"
)

// longBracket scans [[text]] or [=[text]=], if that is what comes next.
func (s *scanner) longBracket(what string) (text string, found bool) {
	if s.peek() != '[' {
		return "", false
	}
	start, rest := s.pos, s.rest()[1:]
	level := rest[:len(rest)-len(strings.TrimLeft(rest, "="))]
	body, found := strings.CutPrefix(rest[len(level):], "[")
	if !found {
		return "", false
	}
	s.pos += len(level) + 2
	closer := "]" + level + "]"
	text, _, closed := strings.Cut(body, closer)
	if !closed {
		panic(diag.Errorf(s.from(start), "unfinished long %s", what).WithHint("close it with " + closer).
			InLua(near(fmt.Sprintf("unfinished long %s (starting at line %d)", what, s.from(start).Line()), s.from(s.pos))))
	}
	s.pos += len(text) + len(closer)
	return strings.TrimPrefix(text, "\n"), true
}

func (s *scanner) quotedString() string {
	start, quote := s.pos, s.peek()
	s.pos++
	var text []byte
	for c := s.peek(); c != quote; c = s.peek() {
		switch {
		case s.rest() == "", s.rest() == `\`, c == '\n':
			hint := fmt.Sprintf("close it with %c on the same line, or use [[ ]] for several lines", quote)
			if slices.ContainsFunc(diag.Lookalikes(s.from(start).Text()), func(l diag.Lookalike) bool { return l.Plain == `"` }) {
				hint = fmt.Sprintf("a curly quote does not close a string; type %c instead", quote)
			}
			shown := s.from(start)
			if c != '\n' {
				shown = s.from(s.pos)
			}
			panic(diag.Errorf(s.from(start), "unfinished string").WithHint(hint).InLua(near("unfinished string", shown)))
		case c == '\\':
			text = s.escape(start, text)
		default:
			text = append(text, c)
			s.pos++
		}
	}
	s.pos++
	return string(text)
}

// escape appends the value of the escape sequence that comes next, in the string that starts at opening.
func (s *scanner) escape(opening int, text []byte) []byte {
	start := s.pos
	s.pos++
	// Lua shows the string up to the first wrong byte, which is at offset wrong.
	invalid := func(hint string, wrong int) *diag.Error {
		shown := diag.Span{File: s.file, Start: opening, End: min(wrong+1, len(s.file.Text))}
		return diag.Errorf(s.from(start), "invalid escape sequence '%s'", s.from(start).Text()).WithHint(hint).
			InLua(near("invalid escape sequence", shown))
	}
	if isDigit(s.peek()) {
		value, err := strconv.ParseUint(s.take(3, isDigit), 10, 8)
		if err != nil {
			panic(invalid(`a decimal escape goes up to \255`, s.pos))
		}
		return append(text, byte(value))
	}
	letter, size := utf8.DecodeRuneInString(s.rest())
	s.pos += size
	if i := strings.IndexRune("abfnrtv\\\"'\n", letter); i >= 0 {
		return append(text, "\a\b\f\n\r\t\v\\\"'\n"[i])
	}
	switch letter {
	case 'z':
		s.skipWhile(isSpace)
		return text
	case 'x':
		digits := s.take(2, isHexDigit)
		value, err := strconv.ParseUint(digits, 16, 8)
		if err != nil || len(digits) != 2 {
			panic(invalid(`\x takes two hexadecimal digits, as in \x0a`, s.pos))
		}
		return append(text, byte(value))
	case 'u':
		const form = `a code point goes in braces, as in \u{e9}, and is at most 7FFFFFFF`
		wrong := s.pos
		opened := s.take(1, func(c byte) bool { return c == '{' })
		value, err := strconv.ParseUint(s.take(len(s.rest()), isHexDigit), 16, 31)
		if opened != "" {
			wrong = s.pos
		}
		if errors.Is(err, strconv.ErrRange) {
			wrong--
		}
		if closed := s.take(1, func(c byte) bool { return c == '}' }); err != nil || opened == "" || closed == "" {
			panic(invalid(form, wrong))
		}
		return AppendUTF8(text, uint32(value))
	case 'e':
		panic(invalid(`the escape character is \27`, s.pos-1))
	}
	panic(invalid(`write \\ for a backslash; Lua patterns escape with %, as in %d and %.`, s.pos-1))
}

// take scans up to limit wanted bytes.
func (s *scanner) take(limit int, wanted func(byte) bool) string {
	start := s.pos
	s.skipWhile(func(c byte) bool { return s.pos-start < limit && wanted(c) })
	return s.from(start).Text()
}

// AppendUTF8 appends a code point below 2^31 in Lua's UTF-8, which has
// surrogates and sequences of up to six bytes.
func AppendUTF8(dst []byte, code uint32) []byte {
	if code < 0x80 {
		return append(dst, byte(code))
	}
	tail := 1
	for code>>(6*tail) >= 0x40>>tail {
		tail++
	}
	dst = append(dst, byte(0xff)<<(7-tail)|byte(code>>(6*tail)))
	for tail--; tail >= 0; tail-- {
		dst = append(dst, 0x80|byte(code>>(6*tail))&0x3f)
	}
	return dst
}
