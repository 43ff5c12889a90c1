// Package wildcard matches the patterns that name sites and functions.
package wildcard

import "strings"

// In reports whether a pattern may match more than one name.
func In(pattern string) bool {
	return strings.ContainsAny(pattern, "*?")
}

// Matches reports whether name fits a pattern, in which * stands for any text
// and ? for one character. Unlike path.Match, it gives no other byte a meaning.
func Matches(pattern, name string) bool {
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
