package vm

import (
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/number"
	"gtr/dsl/syntax"
)

// concatenate is the .. operator on two or more operands, which it overwrites. It works from the
// right, as Lua does, and joins each run of strings and numbers in one step.
func (t *thread) concatenate(operands []register) register {
	for last := len(operands) - 1; last > 0; {
		first := last + 1
		for first > 0 && joinable(operands[first-1].ref) {
			first--
		}
		if first < last {
			operands[first], last = join(operands[first:last+1]), first
			continue
		}
		a, b := operands[last-1], operands[last]
		result, found := t.metamethod(syntax.Concat, a, b)
		if !found && !joinable(a.ref) {
			panic(operandFailure("concatenate", a.ref, last-1).thrown())
		} else if !found {
			panic(operandFailure("concatenate", b.ref, last).thrown())
		}
		last--
		operands[last] = result
	}
	return operands[0]
}

func joinable(value lua.LValue) bool {
	switch value.(type) {
	case lua.LString, Integer, lua.LNumber, Pointer:
		return true
	}
	return false
}

func join(parts []register) register {
	const usualNumber = 8
	size := 0
	for _, part := range parts {
		if text, ok := part.ref.(lua.LString); ok {
			size += len(text)
		} else {
			size += usualNumber
		}
	}
	if size > maxString {
		raiseAtOperator("string length overflow")
	}
	var joined strings.Builder
	joined.Grow(size)
	for _, part := range parts {
		if text, ok := part.ref.(lua.LString); ok {
			joined.WriteString(string(text))
		} else {
			var room [32]byte
			joined.Write(appendJoinable(room[:0], part))
		}
	}
	return register{ref: lua.LString(joined.String())}
}

func appendJoinable(dst []byte, part register) []byte {
	switch {
	case part.isInt():
		return strconv.AppendInt(dst, part.bits, 10)
	case part.isFloat():
		return number.AppendFloat(dst, part.float())
	}
	return append(dst, part.ref.String()...)
}
