package provider

import "strings"

// HasWildcard reports whether a pattern may match more than one name.
func HasWildcard(pattern string) bool {
	return strings.ContainsAny(pattern, "*?")
}

// matches reports whether name fits a pattern, in which * stands for any text
// and ? for one character. Unlike path.Match, it gives no other byte a meaning.
func matches(pattern, name string) bool {
	p, n := 0, 0
	afterStar, resume := -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			afterStar, resume = p, n
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p++
			n++
		case afterStar >= 0:
			resume++
			p, n = afterStar, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// matchesAny takes patterns with white space between them.
func matchesAny(patterns, name string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if matches(pattern, name) {
			return true
		}
	}
	return false
}
