package vm

import (
	"math"
	"math/bits"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/syntax"
)

func (v *VM) openUTF8() {
	strict, lax := v.L.NewFunction(nextCode(false)), v.L.NewFunction(nextCode(true))
	v.module("utf8", library{
		"char": utf8Char, "codepoint": utf8Codepoint, "len": utf8Len, "offset": utf8Offset,
		"codes": func(L *lua.LState) int {
			if lua.LVAsBool(L.Get(2)) {
				return push(L, lax, lua.LString(CheckString(L, 1)), Int(0))
			}
			return push(L, strict, lua.LString(CheckString(L, 1)), Int(0))
		},
	}).RawSetString("charpattern", lua.LString("[\x00-\x7F\xC2-\xFD][\x80-\xBF]*"))
}

// decodeUTF8 reads the sequence that starts text; size is 0 if it is invalid.
// If lax, surrogates and codes up to 2^31 are valid.
func decodeUTF8(text string, lax bool) (code int64, size int64) {
	size = int64(bits.LeadingZeros8(^text[0]))
	if size == 0 {
		return int64(text[0]), 1
	}
	if size == 1 || size > min(6, int64(len(text))) {
		return 0, 0
	}
	code = int64(text[0] & (0x7f >> size))
	for i := int64(1); i < size; i++ {
		if !continues(text, i) {
			return 0, 0
		}
		code = code<<6 | int64(text[i]&0x3f)
	}
	var room [6]byte
	overlong := int64(len(syntax.AppendUTF8(room[:0], uint32(code)))) != size
	if overlong || !lax && !utf8.ValidRune(rune(code)) {
		return 0, 0
	}
	return code, size
}

// continues reports whether the byte at an offset is a UTF-8 continuation byte.
func continues(text string, offset int64) bool {
	return offset < int64(len(text)) && !utf8.RuneStart(text[offset])
}

// position returns argument n as a position from 1, or 0 if it lies before the start.
func position(L *lua.LState, n int, fallback int64, text string) int64 {
	return fromStart(OptInt(L, n, fallback), len(text))
}

func utf8Char(L *lua.LState) int {
	var text []byte
	for n := 1; n <= L.GetTop(); n++ {
		code := CheckInt(L, n)
		checkArg(L, uint64(code) <= math.MaxInt32, n, "value out of range")
		text = syntax.AppendUTF8(text, uint32(code))
	}
	return pushString(L, string(text))
}

func utf8Codepoint(L *lua.LState) int {
	text, lax := CheckString(L, 1), lua.LVAsBool(L.Get(4))
	first := position(L, 2, 1, text)
	last := position(L, 3, first, text)
	checkArg(L, first >= 1, 2, "out of bounds")
	checkArg(L, last <= int64(len(text)), 3, "out of bounds")
	count := 0
	for offset := first - 1; offset < last; {
		code, size := decodeUTF8(text[offset:], lax)
		if size == 0 {
			Errorf(L, "invalid UTF-8 code")
		}
		count, offset = count+pushInt(L, code), offset+size
	}
	return count
}

func utf8Len(L *lua.LState) int {
	text, lax := CheckString(L, 1), lua.LVAsBool(L.Get(4))
	offset, last := position(L, 2, 1, text)-1, position(L, 3, -1, text)
	checkArg(L, offset >= 0 && offset <= int64(len(text)), 2, "initial position out of bounds")
	checkArg(L, last <= int64(len(text)), 3, "final position out of bounds")
	count := 0
	for ; offset < last; count++ {
		_, size := decodeUTF8(text[offset:], lax)
		if size == 0 {
			return push(L, lua.LNil, Int(offset+1))
		}
		offset += size
	}
	return pushInt(L, count)
}

func utf8Offset(L *lua.LState) int {
	text, n := CheckString(L, 1), CheckInt(L, 2)
	size, start := int64(len(text)), int64(1)
	if n < 0 {
		start = size + 1
	}
	offset := position(L, 3, start, text) - 1
	checkArg(L, offset >= 0 && offset <= size, 3, "position out of bounds")
	if n != 0 && continues(text, offset) {
		Errorf(L, "initial position is a continuation byte")
	}
	for ; n > 1 && offset < size; n-- {
		for offset++; continues(text, offset); {
			offset++
		}
	}
	for ; n <= 0 && offset > 0; n++ {
		if n < 0 {
			offset--
		}
		for offset > 0 && continues(text, offset) {
			offset--
		}
	}
	if n < 0 || n > 1 {
		return push(L, lua.LNil)
	}
	return pushInt(L, offset+1)
}

func nextCode(lax bool) lua.LGFunction {
	return func(L *lua.LState) int {
		text := CheckString(L, 1)
		offset, _ := ToInt(L.Get(2))
		for offset > 0 && continues(text, offset) {
			offset++
		}
		if uint64(offset) >= uint64(len(text)) {
			return 0
		}
		code, size := decodeUTF8(text[offset:], lax)
		if size == 0 || continues(text, offset+size) {
			Errorf(L, "invalid UTF-8 code")
		}
		return pushInt(L, offset+1) + pushInt(L, code)
	}
}
