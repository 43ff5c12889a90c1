// Package pattern matches Lua's string patterns by backtracking, with the limits and error
// messages of Lua 5.4. Unlike gopher-lua's matcher, it can be interrupted.
//
// It imports only the standard library.
package pattern

import (
	"fmt"
	"strings"
)

const (
	maxCaptures = 32
	maxDepth    = 200
	pollEvery   = 1 << 16
)

// A Capture is the bytes [Start, End) of the subject, or for "()", the offset Start.
type Capture struct {
	Start, End int
	IsPosition bool
}

// Unfinished is the End of a capture whose parenthesis was never closed.
const Unfinished = -1

// A Matcher tries one pattern on one subject.
type Matcher struct {
	Subject, Pattern string
	// Poll is called now and then during a long match. It may panic to end the match.
	Poll func()
	// Captures are those of the last match.
	Captures []Capture

	steps int
	err   error
}

// IsPlain reports whether a pattern has no special characters.
func IsPlain(pattern string) bool { return !strings.ContainsAny(pattern, "^$*+?.([%-") }

// At tries to match at an offset. It returns the offset at which the match ends, or -1. The caller
// must remove a leading ^ from the pattern. As in Lua, a mistake in the pattern is an error only
// when matching reaches it.
func (m *Matcher) At(start int) (end int, err error) {
	m.Captures, m.err = m.Captures[:0], nil
	end = m.match(start, 0, 0)
	return end, m.err
}

// fail records an error. It returns 0, which reads as a successful match and so stops the
// backtracking.
func (m *Matcher) fail(format string, args ...any) int {
	m.err = fmt.Errorf(format, args...)
	return 0
}

// match matches the pattern from offset p against the subject from offset s.
func (m *Matcher) match(s, p, depth int) int {
	if depth > maxDepth {
		return m.fail("pattern too complex")
	}
	if m.steps++; m.steps%pollEvery == 0 {
		m.Poll()
	}
	for s >= 0 && p < len(m.Pattern) && m.err == nil {
		switch rest := m.Pattern[p:]; {
		case rest[0] == '(':
			return m.open(s, p, depth)
		case rest[0] == ')':
			return m.close(s, p, depth)
		case rest == "$":
			if s != len(m.Subject) {
				return -1
			}
			p++
		case strings.HasPrefix(rest, "%b"):
			s, p = m.balanced(s, rest[2:]), p+4
		case strings.HasPrefix(rest, "%f"):
			s, p = m.frontier(s, p+2)
		case len(rest) > 1 && rest[0] == '%' && isDigit(rest[1]):
			s, p = m.repeated(s, int(rest[1]-'1')), p+2
		default:
			next := m.classEnd(p)
			class, quantifier := m.Pattern[p:next], byte(0)
			if next < len(m.Pattern) {
				quantifier = m.Pattern[next]
			}
			switch matches := m.err == nil && m.one(s, class); {
			case !matches && (quantifier == '*' || quantifier == '?' || quantifier == '-'):
				p = next + 1
			case !matches:
				return -1
			case quantifier == '*':
				return m.longest(s, class, next+1, depth)
			case quantifier == '+':
				return m.longest(s+1, class, next+1, depth)
			case quantifier == '-':
				return m.shortest(s, class, next+1, depth)
			case quantifier == '?':
				if end := m.match(s+1, next+1, depth+1); end >= 0 {
					return end
				}
				p = next + 1
			default:
				s, p = s+1, next
			}
		}
	}
	if m.err != nil {
		return 0
	}
	return s
}

func (m *Matcher) longest(s int, class string, p, depth int) int {
	last := s
	for m.one(last, class) {
		last++
	}
	for ; last >= s; last-- {
		if end := m.match(last, p, depth+1); end >= 0 {
			return end
		}
	}
	return -1
}

func (m *Matcher) shortest(s int, class string, p, depth int) int {
	for ; ; s++ {
		if end := m.match(s, p, depth+1); end >= 0 || !m.one(s, class) {
			return end
		}
	}
}

func (m *Matcher) open(s, p, depth int) int {
	if len(m.Captures) == maxCaptures {
		return m.fail("too many captures")
	}
	capture := Capture{Start: s, End: Unfinished}
	if strings.HasPrefix(m.Pattern[p:], "()") {
		capture.End, capture.IsPosition = s, true
		p++
	}
	m.Captures = append(m.Captures, capture)
	end := m.match(s, p+1, depth+1)
	if end < 0 {
		m.Captures = m.Captures[:len(m.Captures)-1]
	}
	return end
}

func (m *Matcher) close(s, p, depth int) int {
	for i := len(m.Captures) - 1; i >= 0; i-- {
		if m.Captures[i].End == Unfinished {
			m.Captures[i].End = s
			end := m.match(s, p+1, depth+1)
			if end < 0 {
				m.Captures[i].End = Unfinished
			}
			return end
		}
	}
	return m.fail("invalid pattern capture")
}

// balanced matches %bxy. pair is the rest of the pattern, from x on.
func (m *Matcher) balanced(s int, pair string) int {
	if len(pair) < 2 {
		return m.fail("malformed pattern (missing arguments to '%%b')")
	}
	if !strings.HasPrefix(m.Subject[s:], pair[:1]) {
		return -1
	}
	for open := 1; s+1 < len(m.Subject); {
		switch s++; m.Subject[s] {
		case pair[1]:
			if open--; open == 0 {
				return s + 1
			}
		case pair[0]:
			open++
		}
	}
	return -1
}

// frontier matches %f, whose set is at p.
func (m *Matcher) frontier(s, p int) (end, next int) {
	if !strings.HasPrefix(m.Pattern[p:], "[") {
		return m.fail("missing '[' after '%%f' in pattern"), p
	}
	next = m.classEnd(p)
	var before, after byte
	if s > 0 {
		before = m.Subject[s-1]
	}
	if s < len(m.Subject) {
		after = m.Subject[s]
	}
	if set := m.Pattern[p:next]; m.err == nil && (inSet(before, set) || !inSet(after, set)) {
		return -1, next
	}
	return s, next
}

// repeated matches %1 to %9.
func (m *Matcher) repeated(s, index int) int {
	if index >= len(m.Captures) || m.Captures[index].End == Unfinished {
		return m.fail("invalid capture index %%%d", int8(index)+1)
	}
	c := m.Captures[index]
	if c.IsPosition || !strings.HasPrefix(m.Subject[s:], m.Subject[c.Start:c.End]) {
		return -1
	}
	return s + c.End - c.Start
}
