package vm

import (
	"slices"
	"strings"

	"gtr/dsl/syntax"

	lua "github.com/yuin/gopher-lua"
)

// maxString bounds one string, since Go cannot recover from running out of memory.
const maxString = 1<<31 - 1

func (v *VM) openString() {
	v.strings = v.module("string", library{
		"byte": stringByte, "char": stringChar, "rep": stringRep, "sub": stringSub,
		"find": v.find, "match": v.match, "gmatch": v.gmatch, "gsub": v.gsub,
		"pack": stringPack, "unpack": stringUnpack, "packsize": stringPackSize,
		"format": stringFormat,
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
	metamethods := library{}
	for op, event := range events {
		if op := syntax.Op(op); op.IsArithmetic() {
			metamethods[event] = stringArithmetic(op)
		}
	}
	meta := NewTable(0, len(metamethods)+1)
	meta.RawSetString("__index", v.strings)
	v.typeMetatables[lua.LTString] = v.install(meta, metamethods)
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
	if len(part) == 1 {
		return characters[part[0]]
	}
	if len(whole) > 4*len(part)+64 {
		part = strings.Clone(part)
	}
	return lua.LString(part)
}

// characters has the strings of one byte, so that walking a string allocates nothing.
var characters = func() (all [256]lua.LValue) {
	for c := range all {
		all[c] = lua.LString([]byte{byte(c)})
	}
	return all
}()

func stringByte(L *lua.LState) int {
	text, first := CheckString(L, 1), OptInt(L, 2, 1)
	part := substring(text, first, OptInt(L, 3, first))
	if !threadOf(L).hasRoom(uint64(len(part))) {
		Errorf(L, "string slice too long")
	}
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
