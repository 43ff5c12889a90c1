package symname

import (
	"regexp"
	"strings"

	"gtr/runtime/internal/wildcard"
)

// A Pattern selects functions by their linker symbols or by their names in the source, and may
// have wildcards. It may leave out parameters, template arguments and anonymous namespaces.
type Pattern struct {
	text    string
	compact string   // without spaces, which people and demanglers place differently
	words   []string // occur in every symbol that matches, so most are rejected without demangling
}

// NewPattern prepares a pattern.
func NewPattern(text string) Pattern {
	return Pattern{text: text, compact: literalStars(strings.ReplaceAll(text, " ", "")), words: mangledWords(text)}
}

// star replaces a * that is part of a name, so that it is not taken for a wildcard.
const star = "\x01"

// pointerStar matches the stars that mean a pointer: in Go's (*T).f, and in the parameter
// types of f(char *).
var pointerStar = regexp.MustCompile(`\.\(\*[^)]|[\w>]\*+(?:const|&)*[,)>]`)

func literalStars(pattern string) string {
	isGoMethod := strings.Contains(pattern, ".(")
	return pointerStar.ReplaceAllStringFunc(pattern, func(found string) string {
		switch {
		case found[0] == '.':
			return strings.Replace(found, "*", star, 1)
		case isGoMethod:
			return found
		}
		return strings.ReplaceAll(found, "*", star)
	})
}

// IsWild reports whether the pattern has a wildcard.
func (p Pattern) IsWild() bool {
	return wildcard.In(p.compact)
}

// Matches reports whether the pattern names a symbol.
func (p Pattern) Matches(symbol string) bool {
	return p.MatchesSplit(symbol, func() (string, string) { return SplitClone(symbol) })
}

// MatchesSplit is Matches for a caller that has its own way to split off a clone suffix. Since
// split may be slow, it is called only for the few symbols that pass a quick test.
func (p Pattern) MatchesSplit(symbol string, split func() (original, suffix string)) bool {
	if !containsAll(symbol, p.words) {
		return false
	} else if p.text == "*" {
		return true
	}
	original, _ := split()
	switch {
	case p.text == symbol || p.text == original:
		return true
	case !IsMangled(symbol):
		return p.matchesSource(original)
	case strings.HasPrefix(p.text, "_Z") || strings.HasPrefix(p.text, "_R"):
		return wildcard.Matches(p.text, original)
	}
	return p.matchesSource(Demangle(original)) || strings.Contains(p.text, "(") && p.matchesSource(WithParameters(original))
}

// matchesSource reports whether the pattern matches a name that is not mangled.
func (p Pattern) matchesSource(name string) bool {
	const unnamed = "(anonymousnamespace)::"
	name = strings.ReplaceAll(strings.ReplaceAll(name, " ", ""), "*", star)
	if wildcard.Matches(p.compact, name) {
		return true
	}
	if !strings.ContainsAny(name, "<[(") {
		return false
	}
	name = strings.ReplaceAll(name, unnamed, "")
	return wildcard.Matches(p.compact, name) || wildcard.Matches(p.compact, WithoutTypeArguments(name))
}
