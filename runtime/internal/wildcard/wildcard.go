// Package wildcard matches the patterns by which scripts name sites and functions. It imports
// only the standard library.
package wildcard

import "strings"

// In reports whether a pattern contains a wildcard.
func In(pattern string) bool {
	return strings.ContainsAny(pattern, "*?")
}

// Matches reports whether name matches a pattern, in which * stands for any text and ? for any
// one byte. Unlike path.Match, it gives no special meaning to brackets, backslashes or
// slashes, which occur in function names.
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

// MatchesAny reports whether name matches any of a list of patterns that are separated by
// white space.
func MatchesAny(patterns, name string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if Matches(pattern, name) {
			return true
		}
	}
	return false
}
