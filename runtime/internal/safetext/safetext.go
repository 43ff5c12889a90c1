// Package safetext escapes text from traced programs, so that it cannot control the terminal
// or viewer that shows it.
//
// Each byte of a control character, of a character that reorders text or breaks lines, and of
// invalid UTF-8 is written as \xNN. Text that needs no escape is not copied. The package
// imports only the standard library.
package safetext

import (
	"slices"
	"unicode/utf8"
	"unsafe"
)

// Escape escapes text[from:], leaving newlines and tabs as they are. Like append, it returns
// the updated slice.
func Escape(text []byte, from int) []byte { return escapeInPlace(text, from, isHarmless) }

// EscapeLine is like Escape, but escapes newlines and tabs too.
func EscapeLine(text []byte, from int) []byte { return escapeInPlace(text, from, IsVisible) }

// Text returns the escaped text, leaving newlines and tabs as they are.
func Text(text string) string { return escape(text, isHarmless) }

// Line is like Text, but also escapes newlines, tabs and the reserved characters, which must
// be punctuation.
func Line(text string, reserved ...rune) string {
	return escape(text, func(r rune) bool { return IsVisible(r) && !slices.Contains(reserved, r) })
}

func isHarmless(r rune) bool { return IsVisible(r) || r == '\n' || r == '\t' }

// IsVisible reports whether a character needs no escape on a line of text.
func IsVisible(r rune) bool {
	if r <= 0x9f {
		return ' ' <= r && r <= '~'
	}
	breaksOrReorders := 0x2028 <= r && r <= 0x202e || 0x2066 <= r && r <= 0x2069
	return !breaksOrReorders && r != 0xfffe && r != 0xffff // XML forbids those two
}

func escape(text string, passes func(rune) bool) string {
	if cleanLength(text, passes) == len(text) {
		return text
	}
	return string(appendEscaped(nil, text, passes))
}

func escapeInPlace(text []byte, from int, passes func(rune) bool) []byte {
	from += cleanLength(unsafe.String(unsafe.SliceData(text[from:]), len(text)-from), passes)
	if from == len(text) {
		return text
	}
	return appendEscaped(text[:from], string(text[from:]), passes)
}

// cleanLength returns the length of the longest prefix that needs no escape.
func cleanLength(text string, passes func(rune) bool) int {
	for i := 0; i < len(text); {
		if c := text[i]; 'A' <= c && c <= '~' || '0' <= c && c <= '9' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if r == utf8.RuneError && size == 1 || !passes(r) {
			return i
		}
		i += size
	}
	return len(text)
}

func appendEscaped(dst []byte, text string, passes func(rune) bool) []byte {
	const digits = "0123456789abcdef"
	for {
		clean := cleanLength(text, passes)
		if dst = append(dst, text[:clean]...); clean == len(text) {
			return dst
		}
		// Only one byte is escaped here. The remaining bytes of its character are invalid
		// UTF-8 by themselves, so the next turns escape them.
		dst, text = append(dst, '\\', 'x', digits[text[clean]>>4], digits[text[clean]&15]), text[clean+1:]
	}
}
