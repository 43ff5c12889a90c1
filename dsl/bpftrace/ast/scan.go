package ast

import (
	"math/bits"
	"regexp"
	"strconv"
	"strings"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	numberToken
	stringToken
	variableToken // also a positional parameter
	mapToken
	signToken
)

type token struct {
	kind       tokenKind
	text       string
	start, end int
}

// A scanner has one token of lookahead. The parser may move it to any offset, since attach points
// and C are not made of these tokens.
type scanner struct {
	file  *diag.File
	token token
	// previousEnd is the end of the last token that was taken.
	previousEnd int
	tokens      int

	// comments have been passed but not yet claimed. Those before noted are not collected again.
	comments []comment
	noted    int
}

type comment struct {
	start int
	lines []string
	// isTrailing says that it stands after code on the same line.
	isTrailing bool
}

func (s *scanner) span(start, end int) diag.Span {
	return diag.Span{File: s.file, Start: start, End: end}
}

func (s *scanner) here() diag.Span { return s.span(s.token.start, s.token.end) }

func (s *scanner) from(start int) place { return place{s.span(start, max(start, s.previousEnd))} }

func fail(at diag.Span, hint, format string, args ...any) {
	panic(diag.Errorf(at, format, args...).WithHint(hint))
}

// next takes the current token.
func (s *scanner) next() token {
	taken := s.token
	s.moveTo(taken.end)
	return taken
}

// signs has the longer operators first.
var signs = strings.Fields(`<<= >>= -> ++ -- << >> <= >= == != && || += -= *= /= %= &= |= ^= ..`)

// moveTo scans the first token from an offset on.
func (s *scanner) moveTo(offset int) {
	s.previousEnd = offset
	start := s.skipSpace(offset)
	rest := s.file.Text[start:]
	kind, length := signToken, 1
	switch {
	case rest == "":
		kind, length = endToken, 0
	case isDigit(rest[0]):
		kind, length = numberToken, wordLength(rest)
	case isWordByte(rest[0]):
		kind, length = wordToken, wordLength(rest)
	case strings.HasPrefix(rest, "$#"):
		kind, length = variableToken, 2
	case rest[0] == '$':
		kind, length = variableToken, 1+wordLength(rest[1:])
	case rest[0] == '@':
		kind, length = mapToken, 1+wordLength(rest[1:])
	case rest[0] == '"':
		kind, length = stringToken, s.stringLength(start)
	default:
		for _, sign := range signs {
			if strings.HasPrefix(rest, sign) {
				length = len(sign)
				break
			}
		}
	}
	s.token = token{kind, rest[:length], start, start + length}
	if s.tokens++; s.tokens > syntax.MaxTokens {
		fail(s.here(), "", "the script has more than %d tokens", syntax.MaxTokens)
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool { return isDigit(c) || c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }

func wordLength(text string) (n int) {
	for n < len(text) && isWordByte(text[n]) {
		n++
	}
	return n
}

// skipSpace returns the offset after any white space and comments, and notes the comments.
func (s *scanner) skipSpace(offset int) int {
	text := s.file.Text
	for {
		start := len(text) - len(strings.TrimLeft(text[offset:], " \t\n\f\v"))
		newlines := strings.Count(text[offset:start], "\n")
		if newlines > 1 {
			s.note(start, comment{start: offset, lines: []string{Blank}})
		}
		var body string
		var closed bool
		switch rest := text[start:]; {
		case strings.HasPrefix(rest, "//"):
			body, _, _ = strings.Cut(rest[2:], "\n")
			offset = start + len("//") + len(body)
		case strings.HasPrefix(rest, "/*"):
			if body, _, closed = strings.Cut(rest[2:], "*/"); !closed {
				fail(s.span(start, start+2), "", "the comment has no end")
			}
			offset = start + len("/**/") + len(body)
		default:
			return start
		}
		if offset > s.noted {
			s.note(offset, comment{start, commentLines(body, closed), newlines == 0 && start > 0})
		}
	}
}

func (s *scanner) note(end int, c comment) {
	if end > s.noted {
		s.comments, s.noted = append(s.comments, c), end
	}
}

var commentMargin = regexp.MustCompile(`(?m)^[ \t]*\*+|[ \t]+$`)

func commentLines(body string, isBlock bool) []string {
	if isBlock {
		body = strings.Trim(commentMargin.ReplaceAllString(body, ""), "\n")
	}
	return strings.Split(body, "\n")
}

// claimComments returns the lines of all comments that have been passed.
func (s *scanner) claimComments() (lines []string) {
	for _, c := range s.comments {
		lines = append(lines, c.lines...)
	}
	s.comments = nil
	return lines
}

// claimTrailing returns the comments that have been passed, up to the first on a line of its own.
func (s *scanner) claimTrailing() string {
	var lines []string
	for ; len(s.comments) > 0 && s.comments[0].isTrailing; s.comments = s.comments[1:] {
		lines = append(lines, s.comments[0].lines...)
	}
	return strings.Join(lines, "")
}

func (s *scanner) stringLength(start int) int {
	text := s.file.Text
	for i := start + 1; i < len(text) && text[i] != '\n'; i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1 - start
		}
	}
	fail(s.span(start, start+1), diag.LookalikeHint(s.file.Line(s.span(start, start).Line())), "the string has no end on its line")
	return 0
}

var escape = regexp.MustCompile(`(?s)\\(?:[0-7]{1,3}|x[0-9a-fA-F]{1,2}|.)`)

// unquote returns the bytes of a string literal.
func unquote(at diag.Span) string {
	text := at.Text()
	return escape.ReplaceAllStringFunc(text[1:len(text)-1], func(sequence string) string {
		if i := strings.IndexByte("ntrabfve\"'\\", sequence[1]); i >= 0 {
			return "\n\t\r\a\b\f\v\x1b\"'\\"[i : i+1]
		}
		digits, base := sequence[1:], 8
		if digits[0] == 'x' {
			digits, base = digits[1:], 16
		}
		code, err := strconv.ParseUint(digits, base, 8)
		if err != nil {
			fail(at, `a backslash is written \\`, "the string has the unknown escape %q", sequence)
		}
		return string([]byte{byte(code)})
	})
}

var integerForm = regexp.MustCompile(`^(0[xX][0-9a-fA-F_]+|\d[\d_]*)(?:[eE](\d{1,2}))?(?:[uUlL]{0,3}|(ns|us|ms|s|m|h|d))$`)

var nanosecondsIn = map[string]uint64{"": 1, "ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9, "m": 60e9, "h": 3600e9, "d": 86400e9}

// ParseInteger returns the value of a literal, which may have an exponent or a unit of time.
func ParseInteger(text string) (value uint64, ok bool) {
	parts := integerForm.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	value, err := strconv.ParseUint(strings.ReplaceAll(parts[1], "_", ""), 0, 64)
	overflow, value := bits.Mul64(value, nanosecondsIn[parts[3]])
	for exponent, _ := strconv.Atoi(parts[2]); exponent > 0 && overflow == 0; exponent-- {
		overflow, value = bits.Mul64(value, 10)
	}
	return value, err == nil && overflow == 0
}
