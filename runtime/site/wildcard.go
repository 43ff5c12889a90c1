package site

import (
	"strings"

	"gtr/runtime/internal/wildcard"
)

// matchesAny takes patterns with white space between them.
func matchesAny(patterns, name string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if wildcard.Matches(pattern, name) {
			return true
		}
	}
	return false
}
