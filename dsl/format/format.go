// Package format parses and applies the formats of Lua's string.format, with %u added. The compiler
// uses it to check a probe's printf, and the host to format values, so both follow the same rules.
// Of gtr it imports only package number.
package format

import (
	"errors"
	"fmt"
	"strings"
)

// A Format is literal text with verbs in it. "%%" is part of the text.
type Format struct {
	Verbs []Verb
	Tail  string // the text after the last verb
}

// A Verb is one conversion, such as %-8s.
type Verb struct {
	Before string // the text between the previous verb and this one
	Letter byte   // one of "diuoxXc", "aAeEfgG", "s", "q" and "p"

	Width     int
	Precision int // -1 if there is none

	Left, Plus, Space, Alternate, Zero bool // the flags "-+ #0"
}

// TakesInt reports whether the verb needs an integer.
func (v *Verb) TakesInt() bool { return strings.IndexByte("diuoxXc", v.Letter) >= 0 }

// TakesFloat reports whether the verb writes any number as a float.
func (v *Verb) TakesFloat() bool { return strings.IndexByte("aAeEfgG", v.Letter) >= 0 }

// maxVerb is the length of the longest verb that Lua takes, without its percent sign.
const maxVerb = 21

// Parse reads a format. Its errors are worded as Lua's are, and have no position.
func Parse(text string) (Format, error) {
	var f Format
	for {
		literal, rest, found := strings.Cut(text, "%")
		f.Tail += literal
		if !found {
			return f, nil
		}
		if text, found = strings.CutPrefix(rest, "%"); found {
			f.Tail += "%"
			continue
		}
		length := min(len(rest)-len(strings.TrimLeft(rest, "-+ #.0123456789"))+1, len(rest))
		if length > maxVerb {
			return Format{}, errors.New("invalid format (too long)")
		}
		verb, err := parseVerb(rest[:length])
		if err != nil {
			return Format{}, err
		}
		verb.Before, f.Tail, text = f.Tail, "", rest[length:]
		f.Verbs = append(f.Verbs, verb)
	}
}

// parseVerb reads what follows a percent sign, up to and including the conversion letter.
func parseVerb(spec string) (Verb, error) {
	v := Verb{Precision: -1}
	if spec != "" {
		v.Letter = spec[len(spec)-1]
	}
	allowed, hasPrecision := "", true
	switch v.Letter {
	case 'd', 'i':
		allowed = "-+ 0"
	case 'u':
		allowed = "-0"
	case 'o', 'x', 'X':
		allowed = "-#0"
	case 'a', 'A', 'e', 'E', 'f', 'g', 'G':
		allowed = "-+ #0"
	case 's':
		allowed = "-"
	case 'c', 'p':
		allowed, hasPrecision = "-", false
	case 'q':
		if len(spec) > 1 {
			return v, fmt.Errorf("specifier '%%q' cannot have modifiers")
		}
	case 'l', 'h', 'z':
		return v, fmt.Errorf("invalid conversion '%%%s' to 'format' (%%d, %%u and %%x take all 64 bits)", spec)
	default:
		return v, fmt.Errorf("invalid conversion '%%%s' to 'format'", spec)
	}
	rest := strings.TrimLeft(spec, allowed)
	has := func(flag string) bool { return strings.Contains(spec[:len(spec)-len(rest)], flag) }
	v.Left, v.Plus, v.Space, v.Alternate, v.Zero = has("-"), has("+"), has(" "), has("#"), has("0")
	if rest[0] != '0' {
		v.Width, rest = twoDigits(rest)
		if rest[0] == '.' && hasPrecision {
			v.Precision, rest = twoDigits(rest[1:])
		}
	}
	if len(rest) != 1 {
		return v, fmt.Errorf("invalid conversion specification: '%%%s'", spec)
	}
	return v, nil
}

// twoDigits reads up to two digits from text, which ends in a letter.
func twoDigits(text string) (n int, rest string) {
	for i := 0; i < 2 && text[0] >= '0' && text[0] <= '9'; i++ {
		n, text = n*10+int(text[0]-'0'), text[1:]
	}
	return n, text
}
