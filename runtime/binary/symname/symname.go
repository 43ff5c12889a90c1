// Package symname relates linker symbols to names in the source. It demangles C++ and Rust,
// recognises compiler-made clones, and matches the patterns by which scripts name functions.
//
// It works on strings alone, and may import only the demangler and the internal helpers.
package symname

import (
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/internal/wildcard"
)

// IsMangled reports whether a symbol looks like a mangled C++ or Rust name.
func IsMangled(symbol string) bool {
	return strings.HasPrefix(symbol, "_Z") || strings.HasPrefix(symbol, "_R")
}

// Demangle returns a C++ or Rust symbol as the source spells it, without parameters. Any other
// symbol is returned unchanged.
func Demangle(symbol string) string {
	return demangled(symbol, demangle.NoParams, demangle.NoEnclosingParams)
}

// WithParameters is like Demangle, but keeps the parameter types, which tell overloads apart.
func WithParameters(symbol string) string {
	full, name := demangled(symbol, demangle.NoClones), Demangle(symbol)
	// A function template demangles with its result type in front, which is cut off here.
	return full[max(strings.Index(full, name+"("), 0):]
}

func demangled(symbol string, options ...demangle.Option) (name string) {
	const maxLengthBits = 12
	if name = symbol; IsMangled(symbol) {
		defer guard.Recover(nil)()
		name = demangle.Filter(symbol, append(options, demangle.NoABITags, demangle.MaxLength(maxLengthBits))...)
	}
	return name
}

// cloneSuffix matches the suffixes that GCC and LLVM add to name clones and parts of a
// function.
var cloneSuffix = regexp.MustCompile(`(\.(cold|part|isra|constprop|lto_priv|localalias|llvm|__uniq|specialized)(\.[0-9A-F]+)?)+$`)

// SplitClone splits "f.isra.0.cold" into "f" and ".isra.0.cold".
func SplitClone(symbol string) (original, suffix string) {
	// The regular expression is slow, so it is tried only on symbols whose ending could match.
	if i := strings.LastIndexByte(symbol, '.'); i >= 0 && (symbol[i:] == ".cold" || symbol[i:] == ".localalias" || i+1 < len(symbol) && symbol[i+1] <= '9') {
		suffix = cloneSuffix.FindString(symbol)
	}
	return symbol[:len(symbol)-len(suffix)], suffix
}

// mangledWord returns the longest identifier in a name that must appear unchanged in its
// mangled form, or "". Mangling abbreviates std:: names and operators, and encodes types and
// non-ASCII letters.
func mangledWord(name string) (longest string) {
	if strings.ContainsAny(name, "<({ ") || strings.Contains(name, "std::") || strings.Contains(name, "operator") {
		return ""
	}
	// Words are also split at dots, because a pattern may leave out the Go type arguments that
	// come before a dot.
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == ':' || r == '.' }) {
		if word = strings.TrimPrefix(word, "~"); !wildcard.In(word) && len(word) > len(longest) && !strings.ContainsFunc(word, func(r rune) bool { return r > '~' }) {
			longest = word
		}
	}
	return longest
}

// DemanglesTo reports whether a symbol is a mangled form of a name.
func DemanglesTo(symbol, name string) bool {
	return IsMangled(symbol) && strings.Contains(symbol, mangledWord(name)) && Demangle(symbol) == name
}

// LastWord returns the unqualified name of a function or type, without namespaces, classes,
// template arguments and parameters. For any operator it returns "operator".
func LastWord(name string) string {
	name = strings.ReplaceAll(name, "(anonymous namespace)::", "")
	if strings.Contains(name, "operator") {
		return "operator"
	}
	name, _, _ = strings.Cut(WithoutTypeArguments(name), "(")
	return strings.TrimSpace(name[strings.LastIndex(name, ":")+1:])
}

// WithoutTypeArguments removes the type arguments from a name: those in <> for C++ and Rust,
// and those in [] for Go.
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
