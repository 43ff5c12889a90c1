package site

import (
	"strings"

	"gtr/runtime/internal/wildcard"
)

// matchesAny reports whether name matches any of a list of patterns that are separated by white space.
func matchesAny(patterns, name string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if wildcard.Matches(pattern, name) {
			return true
		}
	}
	return false
}
