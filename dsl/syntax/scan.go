package syntax

import (
	"slices"
	"strings"
	"unicode/utf8"

	"gtr/dsl/diag"
	"gtr/dsl/number"
)

// A kind is a keyword or symbol as it is written, or one of the constants below.
type kind string

const (
	endOfFile   kind = "<eof>"
	nameToken   kind = "<name>"
	numberToken kind = "<number>"
	stringToken kind = "<string>"
)

type token struct {
	kind    kind
	at      diag.Span
	text    string // of a name or string
	numeral number.Numeral
}

// Keywords returns Lua's reserved words, sorted.
func Keywords() []string { return slices.Clone(keywords) }

var keywords = []string{
	"and", "break", "do", "else", "elseif", "end", "false", "for", "function", "goto", "if",
	"in", "local", "nil", "not", "or", "repeat", "return", "then", "true", "until", "while",
}

// symbols lists Lua's symbols. Each comes before any shorter one that is its prefix.
var symbols = strings.Fields("... .. == ~= <= >= << >> // :: ( ) , . = { } [ ] + - * / % ^ # & ~ | < > ; :")

func isKeyword(word string) bool {
	_, found := slices.BinarySearch(keywords, word)
	return found
}

// A scanner cuts source into tokens. Like the parser, it panics with a
// *diag.Error, which Parse recovers.
type scanner struct {
	file *diag.File
	pos  int
}

func newScanner(file *diag.File) scanner {
	s := scanner{file: file}
	// Lua skips any first line that starts with #, but "#t" is more likely an expression.
	if strings.HasPrefix(file.Text, "#!") || strings.HasPrefix(file.Text, "# ") {
		s.skipLine()
	}
	return s
}

func (s *scanner) rest() string { return s.file.Text[s.pos:] }

// peek returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	if s.pos == len(s.file.Text) {
		return 0
	}
	return s.file.Text[s.pos]
}

func (s *scanner) from(start int) diag.Span {
	return diag.Span{File: s.file, Start: start, End: s.pos}
}

func (s *scanner) skipWhile(wanted func(byte) bool) {
	for s.pos < len(s.file.Text) && wanted(s.file.Text[s.pos]) {
		s.pos++
	}
}

func (s *scanner) skipLine() { s.skipWhile(func(c byte) bool { return c != '\n' }) }

func (s *scanner) skipSpaceAndComments() {
	for {
		s.skipWhile(isSpace)
		if !strings.HasPrefix(s.rest(), "--") {
			return
		}
		s.pos += 2
		if _, long := s.longBracket("comment"); !long {
			s.skipLine()
		}
	}
}

func (s *scanner) scan() token {
	s.skipSpaceAndComments()
	start, rest := s.pos, s.rest()
	switch c := s.peek(); {
	case rest == "":
		end := len(strings.TrimRight(s.file.Text, number.Space))
		return token{kind: endOfFile, at: diag.Span{File: s.file, Start: end, End: end}}
	case isDigit(c), c == '.' && len(rest) > 1 && isDigit(rest[1]):
		return s.numeral()
	case isWordByte(c):
		s.skipWhile(isWordByte)
		at := s.from(start)
		if isKeyword(at.Text()) {
			return token{kind: kind(at.Text()), at: at}
		}
		return token{kind: nameToken, at: at, text: at.Text()}
	case c == '"', c == '\'':
		text := s.quotedString()
		return token{kind: stringToken, at: s.from(start), text: text}
	}
	if text, long := s.longBracket("string"); long {
		return token{kind: stringToken, at: s.from(start), text: text}
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(rest, symbol) {
			s.pos += len(symbol)
			return token{kind: kind(symbol), at: s.from(start)}
		}
	}
	_, size := utf8.DecodeRuneInString(rest)
	s.pos += size
	panic(strayCharacter(s.from(start)).InLua(near("unexpected symbol", diag.Span{File: s.file, Start: start, End: start + 1})))
}

func (s *scanner) numeral() token {
	start := s.pos
	exponent := byte('e')
	if rest := s.rest(); strings.HasPrefix(rest, "0x") || strings.HasPrefix(rest, "0X") {
		exponent = 'p'
	}
	for c := s.peek(); isWordByte(c) || c == '.'; c = s.peek() {
		s.pos++
		if c|0x20 == exponent && (s.peek() == '+' || s.peek() == '-') {
			s.pos++
		}
	}
	at := s.from(start)
	numeral, ok := number.Parse(at.Text())
	if !ok {
		panic(diag.Errorf(at, "malformed number '%s'", at.Text()).WithHint(numeralHint(at.Text())).InLua(near("malformed number", at)))
	}
	return token{kind: numberToken, at: at, numeral: numeral}
}

func isSpace(c byte) bool    { return c == ' ' || c >= '\t' && c <= '\r' }
func isDigit(c byte) bool    { return c >= '0' && c <= '9' }
func isHexDigit(c byte) bool { return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'f' }
func isWordByte(c byte) bool { return isDigit(c) || c == '_' || c|0x20 >= 'a' && c|0x20 <= 'z' }
