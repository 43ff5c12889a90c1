package vm

import (
	"cmp"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/format"
)

// maxString bounds one string, since Go cannot recover from running out of memory.
const maxString = 1<<31 - 1

func (v *VM) openString() {
	v.strings = v.module("string", library{
		"byte": stringByte, "char": stringChar, "rep": stringRep, "sub": stringSub,
		"find": v.find, "match": v.match, "gmatch": v.gmatch, "gsub": v.gsub,
		"pack": stringPack, "unpack": stringUnpack, "packsize": stringPackSize,
		"format": func(L *lua.LState) int { return pushString(L, Format(L, 1)) },
		"len":    func(L *lua.LState) int { return pushInt(L, len(CheckString(L, 1))) },
		"lower":  changeCase('A', 'Z'),
		"upper":  changeCase('a', 'z'),
		"reverse": func(L *lua.LState) int {
			text := []byte(CheckString(L, 1))
			slices.Reverse(text)
			return pushString(L, string(text))
		},
		"startswith": func(L *lua.LState) int { return pushBool(L, strings.HasPrefix(CheckString(L, 1), CheckString(L, 2))) },
		"endswith":   func(L *lua.LState) int { return pushBool(L, strings.HasSuffix(CheckString(L, 1), CheckString(L, 2))) },
	})
	meta := NewTable(0, 1)
	meta.RawSetString("__index", v.strings)
	v.L.SetMetatable(lua.LString(""), meta)
}

// fromStart turns a Lua position, which counts from 1 or back from the end, into one that counts
// from 1. It returns 0 for a position before the start.
func fromStart(position int64, length int) int64 {
	if position < 0 {
		return max(position+int64(length)+1, 0)
	}
	return position
}

// startOffset turns a Lua start position into an offset, which may lie past the end.
func startOffset(position int64, length int) int64 { return max(fromStart(position, length), 1) - 1 }

// substring returns the bytes from one position to another, both included.
func substring(text string, first, last int64) string {
	start, end := startOffset(first, len(text)), min(fromStart(last, len(text)), int64(len(text)))
	if start >= end {
		return ""
	}
	return text[start:end]
}

func stringSub(L *lua.LState) int {
	text := CheckString(L, 1)
	return push(L, detach(substring(text, CheckInt(L, 2), OptInt(L, 3, -1)), text))
}

// detach returns part, a substring of whole. It copies a small part, which would otherwise keep
// all of whole from being collected.
func detach(part, whole string) lua.LValue {
	if len(whole) > 4*len(part)+64 {
		part = strings.Clone(part)
	}
	return lua.LString(part)
}

func stringByte(L *lua.LState) int {
	text, first := CheckString(L, 1), OptInt(L, 2, 1)
	part := substring(text, first, OptInt(L, 3, first))
	for _, c := range []byte(part) {
		pushInt(L, int(c))
	}
	return len(part)
}

func stringChar(L *lua.LState) int {
	text := make([]byte, L.GetTop())
	for i := range text {
		code := CheckInt(L, i+1)
		checkArg(L, uint64(code) <= 0xff, i+1, "value out of range")
		text[i] = byte(code)
	}
	return pushString(L, string(text))
}

func stringRep(L *lua.LState) int {
	text, count, separator := CheckString(L, 1), CheckInt(L, 2), optString(L, 3, "")
	unit := text + separator
	if count <= 0 || unit == "" {
		return pushString(L, "")
	}
	if count > maxString/int64(len(unit)) {
		Errorf(L, "resulting string too large")
	}
	repeated := strings.Repeat(unit, int(count))
	return pushString(L, repeated[:len(repeated)-len(separator)])
}

func changeCase(first, last byte) lua.LGFunction {
	return func(L *lua.LState) int {
		text := []byte(CheckString(L, 1))
		for i, c := range text {
			if c >= first && c <= last {
				text[i] ^= 0x20
			}
		}
		return pushString(L, string(text))
	}
}

// Format applies string.format to a Go function's arguments from index first on. Beyond Lua's
// conversions it accepts %u.
func Format(L *lua.LState, first int) string {
	parsed, err := format.Parse(CheckString(L, first))
	if err != nil {
		Raise(L, err)
	}
	var room [128]byte
	text := room[:0]
	for i, verb := range parsed.Verbs {
		n := first + 1 + i
		checkArg(L, n <= L.GetTop(), n, "no value")
		text = appendVerb(L, append(text, verb.Before...), verb, n)
	}
	return string(append(text, parsed.Tail...))
}

func appendVerb(L *lua.LState, text []byte, verb format.Verb, n int) []byte {
	value := L.Get(n)
	if p, ok := value.(Pointer); ok && (verb.TakesInt() || verb.Letter == 'p') {
		return verb.AppendInt(text, int64(p))
	}
	switch {
	case verb.TakesInt():
		return verb.AppendInt(text, CheckInt(L, n))
	case verb.TakesFloat():
		return verb.AppendFloat(text, CheckFloat(L, n))
	case verb.Letter == 's':
		converted := ToString(L, value)
		if kind := value.Type(); kind == lua.LTTable || kind == lua.LTUserData {
			L.Replace(n, lua.LString(converted)) // a caller that formats again must not run __tostring again
		}
		return verb.AppendText(text, converted)
	case verb.Letter == 'p':
		return verb.AppendText(text, cmp.Or(address(value), "(null)"))
	}
	switch value := value.(type) {
	case lua.LString:
		return verb.AppendString(text, string(value))
	case lua.LNumber:
		return verb.AppendFloat(text, float64(value))
	case wideInt:
		return verb.AppendInt(text, int64(value))
	case lua.LBool, *lua.LNilType, Pointer:
	default:
		ArgError(L, n, "value has no literal form")
	}
	return append(text, value.String()...)
}
