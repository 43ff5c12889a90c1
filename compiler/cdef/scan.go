package cdef

import (
	"slices"
	"strings"
	"unicode/utf8"

	"gtr/dsl/diag"
)

// A token is a name, a literal or a punctuator. Its first character tells which.
type token struct {
	text string
	// at is where the token stands in the text. For a token that comes from a macro, it is where
	// the macro is used.
	at         diag.Span
	startsLine bool
	// pack is the limit on alignment that #pragma pack has set at this token, or 0.
	pack int64
}

func (t token) isName() bool { return t.text != "" && isLetter(t.text[0]) }

func (t token) String() string {
	if t.text == "" {
		return "the end of the text"
	}
	return "'" + t.text + "'"
}

func isLetter(c byte) bool { return c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// scan splits a text into tokens, and drops its comments.
func scan(source diag.Span) (tokens []token) {
	text, startsLine := source.Text(), true
	span := func(start, length int) diag.Span {
		return diag.Span{File: source.File, Start: source.Start + start, End: source.Start + start + length}
	}
	if len(text) > MaxText {
		fail(span(0, 1), "declare only the types that the script reads", "the declarations take more than %d MiB", MaxText>>20)
	}
	var length int
	for i := 0; i < len(text); i += length {
		switch rest := text[i:]; {
		case rest[0] == '\n':
			length, startsLine = 1, true
		case strings.IndexByte(" \t\r\f\v", rest[0]) >= 0:
			length = 1
		case strings.HasPrefix(rest, "\\\n"), strings.HasPrefix(rest, "\\\r\n"):
			length = strings.IndexByte(rest, '\n') + 1
		case strings.HasPrefix(rest, "//"):
			comment, _, _ := strings.Cut(rest, "\n")
			length = len(comment)
		case strings.HasPrefix(rest, "/*"):
			comment, _, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				fail(span(i, 2), "", "this comment has no end")
			}
			length = len(comment) + len("/**/")
		default:
			length = tokenLength(rest)
			tokens, startsLine = append(tokens, token{text: rest[:length], at: span(i, length), startsLine: startsLine}), false
		}
	}
	return tokens
}

func tokenLength(text string) int {
	switch first := text[0]; {
	case isLetter(first) || isDigit(first):
		length := 1
		for length < len(text) && (isLetter(text[length]) || isDigit(text[length]) || isDigit(first) && text[length] == '.') {
			length++
		}
		return length
	case first == '"' || first == '\'':
		// A literal that is not closed runs to the end of its line. That is no error yet, since
		// it may be in lines that a condition leaves out.
		length := 1
		for ; length < len(text) && text[length] != '\n'; length++ {
			if text[length] == first {
				return length + 1
			} else if text[length] == '\\' && length+1 < len(text) {
				length++
			}
		}
		return length
	case strings.HasPrefix(text, "..."):
		return len("...")
	case len(text) >= 2 && slices.Contains([]string{"<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "->", "##", "++", "--"}, text[:2]):
		return 2
	}
	_, length := utf8.DecodeRuneInString(text)
	return length
}

// A cursor reads a list of tokens. Past their end it gives a token with no text.
type cursor struct {
	rest []token
	end  diag.Span
}

// newCursor returns a cursor for tokens that come from the text at a span.
func newCursor(tokens []token, within diag.Span) cursor {
	if len(tokens) > 0 {
		within = tokens[len(tokens)-1].at
	}
	return cursor{tokens, within}
}

func (c *cursor) atEnd() bool { return len(c.rest) == 0 }

// ahead returns the token that follows the next n.
func (c *cursor) ahead(n int) token {
	if n >= len(c.rest) {
		return token{at: c.end}
	}
	return c.rest[n]
}

func (c *cursor) peek() token { return c.ahead(0) }

func (c *cursor) next() token {
	t := c.peek()
	c.rest = c.rest[min(1, len(c.rest)):]
	return t
}

func (c *cursor) accept(text string) bool {
	if c.peek().text != text {
		return false
	}
	c.next()
	return true
}

func (c *cursor) expect(text string) token {
	if c.peek().text != text {
		c.unexpected("'" + text + "'")
	}
	return c.next()
}

func (c *cursor) name() token {
	if !c.peek().isName() {
		c.unexpected("a name")
	}
	return c.next()
}

func (c *cursor) unexpected(wanted string) {
	fail(c.peek().at, "", "expected %s, not %s", wanted, c.peek())
}

// until returns the tokens up to the first of some stops that is outside all brackets.
func (c *cursor) until(stops ...string) []token {
	start := c.rest
	for depth := 0; depth > 0 || !slices.Contains(stops, c.peek().text); {
		switch c.peek().text {
		case "":
			c.unexpected("'" + stops[0] + "'")
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			if depth--; depth < 0 {
				c.unexpected("'" + stops[0] + "'")
			}
		}
		c.next()
	}
	return start[:len(start)-len(c.rest)]
}

// enclosed returns the tokens between the bracket that comes next and its partner.
func (c *cursor) enclosed(opening, closing string) []token {
	c.expect(opening)
	inside := c.until(closing)
	c.next()
	return inside
}
