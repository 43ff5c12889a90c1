package vm

import (
	"cmp"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/format"
)

// maxFormats is how many parsed formats a VM keeps. A script that builds its formats can have any
// number.
const maxFormats = 512

func (v *VM) parsedFormat(text string) format.Format {
	parsed, known := v.formats[text]
	if !known {
		if len(v.formats) == maxFormats {
			clear(v.formats)
		}
		parsed = orRaise(format.Parse(text))
		v.formats[text] = parsed
	}
	return parsed
}

func stringFormat(L *lua.LState) int {
	var room [128]byte
	return pushString(L, string(AppendFormatted(room[:0], L, nil)))
}

// AppendFormatted applies string.format to a Go function's arguments. Beyond Lua's conversions it
// accepts %u. Unless escape is nil, all text that comes from the values goes through it.
func AppendFormatted(text []byte, L *lua.LState, escape func(string) string) []byte {
	parsed, top := threadOf(L).vm.parsedFormat(CheckString(L, 1)), L.GetTop()
	for i := range parsed.Verbs {
		verb, n := &parsed.Verbs[i], i+2
		checkArg(L, n <= top, n, "no value")
		text = append(text, verb.Before...)
		start := len(text)
		if verb.Letter == 's' {
			text = verb.AppendText(text, textFor(L, verb, n, escape))
		} else {
			text = appendVerb(L, text, verb, n)
		}
		// A precision may cut a character in two.
		if escape != nil && (verb.Letter == 'c' || verb.Letter == 'q' || verb.Letter == 's' && verb.Precision >= 0) {
			text = append(text[:start], escape(string(text[start:]))...)
		}
	}
	return append(text, parsed.Tail...)
}

// textFor returns what %s makes of argument n, before it is padded.
func textFor(L *lua.LState, verb *format.Verb, n int, escape func(string) string) string {
	text := ToString(L, L.Get(n))
	if escape != nil {
		return escape(text)
	}
	checkArg(L, verb.Width == 0 && verb.Precision < 0 || !strings.Contains(text, "\x00"), n, "string contains zeros")
	return text
}

func appendVerb(L *lua.LState, text []byte, verb *format.Verb, n int) []byte {
	value := L.Get(n)
	if i, ok := value.(Integer); ok && verb.Letter != 'p' {
		return verb.AppendInt(text, int64(i))
	}
	if p, ok := pointerIn(value); ok && (verb.TakesInt() || verb.Letter == 'p') {
		return verb.AppendInt(text, int64(p))
	}
	switch {
	case verb.TakesInt():
		return verb.AppendInt(text, CheckInt(L, n))
	case verb.TakesFloat():
		return verb.AppendFloat(text, CheckFloat(L, n))
	case verb.Letter == 'p':
		return verb.AppendText(text, cmp.Or(address(value), "(null)"))
	}
	switch value := value.(type) {
	case lua.LString:
		return verb.AppendString(text, string(value))
	case lua.LNumber:
		return verb.AppendFloat(text, float64(value))
	case lua.LBool, *lua.LNilType, Pointer:
	default:
		ArgError(L, n, "value has no literal form")
	}
	return append(text, value.String()...)
}

// pointerIn returns the address that a Pointer is, or that an object stands for.
func pointerIn(value lua.LValue) (Pointer, bool) {
	if object, isObject := value.(*lua.LUserData); isObject {
		if typed, isPointer := object.Value.(interface{ Pointer() Pointer }); isPointer {
			return typed.Pointer(), true
		}
	}
	p, isPointer := value.(Pointer)
	return p, isPointer
}
