package vm

import (
	"math"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/pack"
)

func checkItems(L *lua.LState) []pack.Item { return orRaise(pack.Parse(CheckString(L, 1))) }

func stringPackSize(L *lua.LState) int {
	size := 0
	for _, item := range checkItems(L) {
		checkArg(L, item.Kind != pack.Counted && item.Kind != pack.Zero, 1, "variable-length format")
		size += item.Padding(size) + item.Size
		checkArg(L, size <= maxString, 1, "format result too large")
	}
	return pushInt(L, size)
}

func stringPack(L *lua.LState) int {
	var data []byte
	n := 1
	for _, item := range checkItems(L) {
		if item.HasValue() {
			n++
		}
		checkArg(L, len(data)+item.Size <= maxString, 1, "format result too large")
		data = appendItem(L, append(data, make([]byte, item.Padding(len(data)))...), item, n)
	}
	return pushString(L, string(data))
}

func appendItem(L *lua.LState, data []byte, item pack.Item, n int) []byte {
	bits := 8 * item.Size
	switch item.Kind {
	case pack.Int:
		value := CheckInt(L, n)
		checkArg(L, value>>(bits-1) == value>>63, n, "integer overflow")
		return appendBits(data, item, value)
	case pack.Uint:
		value := CheckInt(L, n)
		checkArg(L, uint64(value)>>bits == 0, n, "unsigned overflow")
		return appendBits(data, item, value)
	case pack.Float:
		return appendBits(data, item, int64(math.Float32bits(float32(CheckFloat(L, n)))))
	case pack.Double:
		return appendBits(data, item, int64(math.Float64bits(CheckFloat(L, n))))
	case pack.Fixed:
		text := CheckString(L, n)
		checkArg(L, len(text) <= item.Size, n, "string longer than given size")
		return append(append(data, text...), make([]byte, item.Size-len(text))...)
	case pack.Counted:
		text := CheckString(L, n)
		checkArg(L, len(text)>>bits == 0, n, "string length does not fit in given size")
		return append(appendBits(data, item, int64(len(text))), text...)
	case pack.Zero:
		text := CheckString(L, n)
		checkArg(L, !strings.Contains(text, "\x00"), n, "string contains zeros")
		return append(append(data, text...), 0)
	}
	return append(data, make([]byte, item.Size)...)
}

func appendBits(data []byte, item pack.Item, value int64) []byte {
	start := len(data)
	for i := range item.Size {
		if i == 8 && item.Kind != pack.Int {
			value = 0
		}
		data, value = append(data, byte(value)), value>>8
	}
	if item.BigEndian {
		slices.Reverse(data[start:])
	}
	return data
}

func stringUnpack(L *lua.LState) int {
	items, data := checkItems(L), CheckString(L, 2)
	offset := startOffset(OptInt(L, 3, 1), len(data))
	needData(L, offset <= int64(len(data)), 3, "initial position out of string")
	take := func(size int64) string {
		needData(L, uint64(size) <= uint64(int64(len(data))-offset), 2, "data string too short")
		offset += size
		return data[offset-size : offset]
	}
	base := L.GetTop()
	for _, item := range items {
		take(int64(item.Padding(int(offset))))
		switch field := take(int64(item.Size)); item.Kind {
		case pack.Int, pack.Uint:
			pushInt(L, readBits(L, field, item))
		case pack.Float:
			L.Push(Float(float64(math.Float32frombits(uint32(readBits(L, field, item))))))
		case pack.Double:
			L.Push(Float(math.Float64frombits(uint64(readBits(L, field, item)))))
		case pack.Fixed:
			L.Push(detach(field, data))
		case pack.Counted:
			L.Push(detach(take(readBits(L, field, item)), data))
		case pack.Zero:
			size := int64(strings.IndexByte(data[offset:], 0))
			needData(L, size >= 0, 2, "unfinished string for format 'z'")
			L.Push(detach(take(size + 1)[:size], data))
		}
	}
	pushInt(L, offset+1)
	return L.GetTop() - base
}

// needData is like checkArg, for a read past the end of the data. In a probe function that error
// is a fault.
func needData(L *lua.LState, ok bool, n int, message string) {
	if !ok {
		f := argumentFailure(L, n, message)
		f.fault = true
		panic(f.thrown())
	}
}

func readBits(L *lua.LState, field string, item pack.Item) int64 {
	bytes := []byte(field)
	if item.BigEndian {
		slices.Reverse(bytes)
	}
	var value int64
	for _, b := range slices.Backward(bytes) {
		value = value<<8 | int64(b)
	}
	var extension byte
	if unused := max(64-8*item.Size, 0); item.Kind == pack.Int {
		value = value << unused >> unused
		extension = byte(value >> 63)
	}
	for _, b := range bytes[min(len(bytes), 8):] {
		if b != extension {
			Errorf(L, "%d-byte integer does not fit into Lua Integer", item.Size)
		}
	}
	return value
}
