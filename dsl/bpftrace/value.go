package bpftrace

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// The precedences of Lua's expressions. Only a prefix can be indexed without parentheses.
const (
	orLevel = iota + 1
	andLevel
	compareLevel
	bitOrLevel
	xorLevel
	bitAndLevel
	shiftLevel
	concatLevel
	sumLevel
	productLevel
	unaryLevel
	literalLevel
	prefixLevel
)

var levels = map[string]int{
	"or": orLevel, "and": andLevel, "==": compareLevel, "~=": compareLevel, "<": compareLevel, "<=": compareLevel,
	">": compareLevel, ">=": compareLevel, "|": bitOrLevel, "~": xorLevel, "&": bitAndLevel, "<<": shiftLevel,
	">>": shiftLevel, "..": concatLevel, "+": sumLevel, "-": sumLevel, "*": productLevel, "//": productLevel, "%": productLevel,
}

// A value is an expression in Lua, with the type that it has in bpftrace.
type value struct {
	*valueType
	code  string
	level int
	at    diag.Span

	// isLiteral says that bpftrace knows the value as it compiles. An integer is then in number, a string
	// in text, and a bool is 0 or 1 in number.
	isLiteral bool
	number    *big.Int
	text      string
	// items are those of a tuple that is written out.
	items []value
	// inverse is the code for a bool's negation, if there is a better one than "not".
	inverse string
	// isNatural says that an integer is below 2^63, so that Lua's own operators are right for it.
	isNatural bool
	// lowBits, if it is set, is simpler code for an integer that has the same low 32 bits.
	lowBits string

	// The remaining fields are cleared by plain. isTyped says that a pointer has its C type in Lua, where
	// NULL is nil. mayFault says that the code reads memory, and is not yet inside a try.
	isTyped, mayFault bool
	// location is set for a struct or an array that has not been read. It then has no code.
	location *location
}

func prefix(t *valueType, format string, args ...any) value {
	return value{valueType: t, code: fmt.Sprintf(format, args...), level: prefixLevel}
}

// call returns the call of a Lua function.
func call(t *valueType, function string, args ...value) value {
	return prefix(t, "%s(%s)", function, list(args))
}

func list(values []value) string {
	codes := make([]string, len(values))
	for i, v := range values {
		codes[i] = v.code
	}
	return strings.Join(codes, ", ")
}

// in returns the code, in parentheses if it binds less tightly than level.
func (v value) in(level int) string {
	return choose(v.level < level, "("+v.code+")", v.code)
}

// infix applies one of Lua's binary operators.
func infix(t *valueType, x value, op string, y value) value {
	level := levels[op]
	if len(x.code)+len(y.code) > syntax.MaxSize {
		panic(fatal{diag.Errorf(x.at, "the expression is too large to translate")})
	}
	// Readers do not know the order of the bitwise operators by heart.
	least := choose(level >= bitOrLevel && level <= shiftLevel, unaryLevel, level+1)
	if level == compareLevel {
		least = concatLevel
	}
	left := choose(x.level == level && level != compareLevel && level != concatLevel, x.code, x.in(least))
	return value{valueType: t, code: left + " " + op + " " + y.in(least), level: level, at: x.at}
}

var inverses = map[string]string{"==": "~=", "~=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}

func comparison(x value, op string, y value) value {
	v := infix(boolType, x, op, y)
	v.inverse = infix(boolType, x, inverses[op], y).code
	return v
}

func not(v value) value {
	switch {
	case v.isLiteral:
		return boolLiteral(!v.isTrue())
	case v.inverse != "":
		v.code, v.inverse, v.level = v.inverse, v.in(compareLevel), compareLevel
		return v
	}
	return value{valueType: boolType, code: "not " + v.in(unaryLevel), level: unaryLevel, inverse: v.in(compareLevel)}
}

func (v value) as(t *valueType) value {
	v.valueType = t
	return v
}

func (v value) natural() value {
	v.isNatural = true
	return v
}

// isNonNegative reports whether an integer is never negative in Lua.
func (v value) isNonNegative() bool {
	if v.isLiteral {
		return v.number.IsInt64() && v.number.Sign() >= 0
	}
	return v.isNatural || v.flexible || v.kind == integer && !v.signed && v.size < 8
}

func (v value) isTrue() bool { return v.text != "" || v.number != nil && v.number.Sign() != 0 }

// bits returns a literal integer as Lua holds it.
func (v value) bits() int64 {
	if v.number.IsInt64() {
		return v.number.Int64()
	}
	return int64(v.number.Uint64())
}

// intLiteral returns a number with the smallest type that holds it.
func intLiteral(n *big.Int) value {
	v := value{valueType: uint64Type, isLiteral: true, number: n, code: n.String(), level: literalLevel}
	if !n.IsInt64() {
		v.code = fmt.Sprintf("%#x", n)
		return v
	}
	size := 1
	for ; n.Int64()<<(64-8*size)>>(64-8*size) != n.Int64(); size *= 2 {
	}
	v.valueType = &valueType{kind: integer, size: size, signed: true, flexible: n.Sign() >= 0}
	if n.Int64() == math.MinInt64 {
		v.code = "math.mininteger"
	} else if n.Sign() < 0 {
		v.level = unaryLevel
	}
	return v
}

func number[T int | int64](n T) value { return intLiteral(big.NewInt(int64(n))) }

func mask(bits int) value {
	v := intLiteral(new(big.Int).SetUint64(math.MaxUint64 >> (64 - bits)))
	v.code = fmt.Sprintf("%#x", v.number)
	return v
}

func boolLiteral(truth bool) value {
	return value{valueType: boolType, isLiteral: true, number: big.NewInt(choose[int64](truth, 1, 0)), code: strconv.FormatBool(truth), level: literalLevel}
}

// textLiteral returns a string. As in C, its value ends at a NUL, and its size does not.
func textLiteral(s string) value {
	visible, _, _ := strings.Cut(s, "\x00")
	hasControls := strings.ContainsFunc(visible, func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' })
	return value{valueType: &valueType{kind: text, size: len(s) + 1, hasControls: hasControls}, isLiteral: true, text: s, code: quote(visible), level: literalLevel}
}

// bytesLiteral returns a string in which a NUL is a byte like any other.
func bytesLiteral(t *valueType, data string) value {
	return value{valueType: t, code: quote(data), level: literalLevel}
}

// quote returns a string in Lua's notation.
func quote(s string) string {
	var b strings.Builder
	for quoted := strconv.Quote(s); quoted != ""; {
		before, after, found := strings.Cut(quoted, `\`)
		b.WriteString(before)
		// Go and Lua differ only in how they write a character by its number.
		if digits := map[string]int{"u": 4, "U": 8}[after[:min(len(after), 1)]]; digits > 0 {
			b.WriteString(`\u{` + after[1:1+digits] + "}")
			quoted = after[1+digits:]
		} else if quoted = ""; found {
			b.WriteString(`\` + after[:1])
			quoted = after[1:]
		}
	}
	return b.String()
}

var (
	nilValue  = value{valueType: voidType, code: "nil", level: literalLevel}
	notInName = regexp.MustCompile(`\W`)
	luaName   = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// dot returns the code that indexes by a name.
func dot(name string) string {
	return choose(isLuaName(name), "."+name, "["+quote(name)+"]")
}

func isLuaName(name string) bool { return luaName.MatchString(name) && !luaKeywords[name] }

// constructor returns the table for a tuple or a record.
func constructor(t *valueType, items []value) value {
	parts := make([]string, len(items))
	for i, item := range items {
		if parts[i] = item.code; t.kind == record {
			parts[i] = strings.TrimPrefix(dot(t.fields[i].name), ".") + " = " + item.code
		}
	}
	return value{valueType: t, code: "{ " + strings.Join(parts, ", ") + " }", level: literalLevel, items: items}
}

// zero returns what a missing key, or a variable that has not been set, reads as.
func zero(t *valueType) value {
	v := boolLiteral(false)
	switch t.kind {
	case integer, pointer, username:
		v = number(0)
	case text, buffer:
		v = textLiteral("")
	case symbol:
		v = choose(t.isName, textLiteral("0"), v)
	case array, cStruct, macAddress:
		v = call(t, "bt.zeros", number(t.size))
	case tuple, record:
		items := make([]value, len(t.fields))
		for i, f := range t.fields {
			items[i] = zero(f.valueType)
		}
		v = constructor(t, items)
	}
	return value{valueType: t, code: v.code, level: v.level}
}

// isAlwaysTruthy reports whether no value of a type is false in Lua.
func (t *valueType) isAlwaysTruthy() bool { return zero(t).code != "false" }
