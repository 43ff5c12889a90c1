package pattern

import "strings"

// classEnd returns where the class at offset p, such as a, %d or [^,], ends.
func (m *Matcher) classEnd(p int) int {
	end := len(m.Pattern)
	switch m.Pattern[p] {
	case '%':
		if p+1 == end {
			m.fail("malformed pattern (ends with '%%')")
			return end
		}
		return p + 2
	case '[':
		first := p + 1
		if strings.HasPrefix(m.Pattern[first:], "^") {
			first++
		}
		for i := first; i < end; i++ {
			if m.Pattern[i] == '%' {
				i++
			} else if m.Pattern[i] == ']' && i > first {
				return i + 1
			}
		}
		m.fail("malformed pattern (missing ']')")
		return end
	}
	return p + 1
}

// one reports whether the subject has a byte of a class at offset s.
func (m *Matcher) one(s int, class string) bool {
	if s >= len(m.Subject) {
		return false
	}
	switch c := m.Subject[s]; class[0] {
	case '.':
		return true
	case '%':
		return inNamedClass(c, class[1])
	case '[':
		return inSet(c, class)
	default:
		return c == class[0]
	}
}

// inSet reports whether c is in a set, which is given with its brackets.
func inSet(c byte, set string) bool {
	members, negated := strings.CutPrefix(set[1:len(set)-1], "^")
	for members != "" {
		var found bool
		switch {
		case members[0] == '%' && len(members) > 1:
			found, members = inNamedClass(c, members[1]), members[2:]
		case len(members) > 2 && members[1] == '-':
			found, members = members[0] <= c && c <= members[2], members[3:]
		default:
			found, members = members[0] == c, members[1:]
		}
		if found {
			return !negated
		}
	}
	return negated
}

func inNamedClass(c, name byte) bool {
	var in bool
	switch name | 0x20 {
	case 'a':
		in = isLetter(c)
	case 'c':
		in = c < ' ' || c == 0x7f
	case 'd':
		in = isDigit(c)
	case 'g':
		in = isGraphic(c)
	case 'l':
		in = c >= 'a' && c <= 'z'
	case 'p':
		in = isGraphic(c) && !isLetter(c) && !isDigit(c)
	case 's':
		in = c == ' ' || c >= '\t' && c <= '\r'
	case 'u':
		in = c >= 'A' && c <= 'Z'
	case 'w':
		in = isLetter(c) || isDigit(c)
	case 'x':
		in = isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'f'
	case 'z':
		in = c == 0
	default:
		return c == name
	}
	return in == (name >= 'a')
}

func isDigit(c byte) bool   { return c >= '0' && c <= '9' }
func isLetter(c byte) bool  { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isGraphic(c byte) bool { return c > ' ' && c < 0x7f }
