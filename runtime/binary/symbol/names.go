package symbol

import (
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"gtr/runtime/internal/wildcard"
)

func isMangled(symbol string) bool {
	return strings.HasPrefix(symbol, "_Z") || strings.HasPrefix(symbol, "_R")
}

// Demangle returns a symbol of C++ or Rust as the source has it, without its
// parameters, and any other as it is.
func Demangle(symbol string) string {
	return demangled(symbol, demangle.NoParams, demangle.NoEnclosingParams)
}

// WithParameters is as Demangle, but tells overloads apart.
func WithParameters(symbol string) string {
	full, name := demangled(symbol, demangle.NoClones), Demangle(symbol)
	// A template's result comes before its name.
	return full[max(strings.Index(full, name+"("), 0):]
}

func demangled(symbol string, options ...demangle.Option) (name string) {
	const maxLengthBits = 12
	if name = symbol; isMangled(symbol) {
		defer guard(nil)()
		name = demangle.Filter(symbol, append(options, demangle.NoABITags, demangle.MaxLength(maxLengthBits))...)
	}
	return name
}

// cloneSuffix is what GCC and LLVM add to the names of copies and parts.
var cloneSuffix = regexp.MustCompile(`(\.(cold|part|isra|constprop|lto_priv|localalias|llvm|__uniq|specialized)(\.[0-9A-F]+)?)+$`)

// splitClone splits "f.isra.0.cold" into "f" and ".isra.0.cold".
func splitClone(symbol string) (original, suffix string) {
	if i := strings.LastIndexByte(symbol, '.'); i >= 0 && (symbol[i:] == ".cold" || symbol[i:] == ".localalias" || i+1 < len(symbol) && symbol[i+1] <= '9') {
		suffix = cloneSuffix.FindString(symbol)
	}
	return symbol[:len(symbol)-len(suffix)], suffix
}

// A Pattern names functions, with or without wildcards: by their symbols, or as
// the source does. It may leave out parameters, template arguments and unnamed
// namespaces.
type Pattern struct {
	text    string
	compact string // without spaces, on which people and demanglers differ
	word    string // is in every symbol that matches
}

// NewPattern prepares a pattern.
func NewPattern(text string) Pattern {
	return Pattern{text: text, compact: literalStars(strings.ReplaceAll(text, " ", "")), word: mangledWord(text)}
}

// star stands for a * that is part of a name.
const star = "\x01"

// pointerStar finds the stars of Go's (*T).f, and of the types in f(char *).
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

// mangledWord returns an identifier of a plain name that mangling keeps, or "".
func mangledWord(name string) (longest string) {
	if strings.ContainsAny(name, "<({ ") || strings.Contains(name, "std::") || strings.Contains(name, "operator") {
		return ""
	}
	// Go's type arguments, which a pattern may leave out, come before a dot.
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == ':' || r == '.' }) {
		if word = strings.TrimPrefix(word, "~"); !wildcard.In(word) && len(word) > len(longest) && !strings.ContainsFunc(word, func(r rune) bool { return r > '~' }) {
			longest = word
		}
	}
	return longest
}

func mayDemangleTo(symbol, name string) bool {
	return isMangled(symbol) && strings.Contains(symbol, mangledWord(name))
}

// Matches reports whether the pattern names a symbol.
func (p Pattern) Matches(symbol string) bool {
	return p.matches(symbol, func() (string, string) { return splitClone(symbol) })
}

// matches calls split only for the few symbols that have the word, since it may be slow.
func (p Pattern) matches(symbol string, split func() (original, suffix string)) bool {
	if !strings.Contains(symbol, p.word) {
		return false
	}
	original, _ := split()
	switch {
	case p.text == symbol || p.text == original:
		return true
	case !isMangled(symbol):
		return p.MatchesSource(original)
	case strings.HasPrefix(p.text, "_Z") || strings.HasPrefix(p.text, "_R"):
		return wildcard.Matches(p.text, original)
	}
	return p.MatchesSource(Demangle(original)) || strings.Contains(p.text, "(") && p.MatchesSource(WithParameters(original))
}

// MatchesSource reports whether the pattern names a name that is not mangled.
func (p Pattern) MatchesSource(name string) bool {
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

// lastWord returns what a name is declared as, inside its namespaces and classes.
func lastWord(name string) string {
	name = strings.ReplaceAll(name, "(anonymous namespace)::", "")
	if strings.Contains(name, "operator") {
		return "operator"
	}
	name, _, _ = strings.Cut(WithoutTypeArguments(name), "(")
	return strings.TrimSpace(name[strings.LastIndex(name, ":")+1:])
}

// WithoutTypeArguments drops what follows an identifier in <> or, for Go, in [].
func WithoutTypeArguments(name string) string {
	var kept []byte
	depth := 0
	for i := range len(name) {
		switch c := name[i]; {
		case (c == '<' || c == '[') && (depth > 0 || i > 0 && name[i-1] != '<' && !strings.HasSuffix(name[:i], "operator")):
			if depth++; depth == 1 {
				kept = []byte(strings.TrimSuffix(string(kept), "::")) // as in Rust's f::<T>
			}
		case (c == '>' || c == ']') && depth > 0:
			depth--
		case depth == 0:
			kept = append(kept, c)
		}
	}
	return string(kept)
}
