package bpftrace

import (
	"math/big"
	"strings"

	"gtr/dsl/bpftrace/ast"
	"gtr/dsl/diag"
)

func (t *translator) unary(n *ast.Unary) value {
	switch n.Op {
	case "!":
		return not(t.condition(n.X))
	case "*":
		return t.dereference(t.expression(n.X), n.At)
	case "&":
		refuse(n.At, "the address of a variable or a map")
	case "comptime":
		return t.literal(t.plainOf(n.X), "what follows comptime")
	}
	x := t.integer(n.X)
	if x.isLiteral {
		result := new(big.Int).Neg(x.number)
		if n.Op == "~" {
			result.SetUint64(^uint64(x.bits()))
		} else if !fitsWord(result) {
			fail(n.At, "the result does not fit in 64 bits")
		}
		return intLiteral(result)
	}
	// bpftrace computes these in the operand's own width, and only then extends them.
	wide := intType(8, x.signed)
	result := value{valueType: wide, code: n.Op + choose(strings.HasPrefix(x.code, "-"), "("+x.code+")", x.in(unaryLevel)), level: unaryLevel}
	if x.signed && n.Op == "~" {
		return result
	}
	return convertInteger(result, intType(x.size, x.signed)).as(wide)
}

func fitsWord(n *big.Int) bool { return n.IsInt64() || n.IsUint64() }

// luaOperators has those that Lua writes in another way.
var luaOperators = map[string]string{"!=": "~=", "^": "~", "&&": "and", "||": "or"}

func inLua(op string) string {
	if other, differs := luaOperators[op]; differs {
		return other
	}
	return op
}

// operate applies a binary operator.
func (t *translator) operate(at diag.Span, x value, op string, y value) value {
	if op == "&&" || op == "||" {
		x, y = t.truth(x), t.truth(y)
		if x.isLiteral && y.isLiteral {
			return boolLiteral(choose(op == "&&", x.isTrue() && y.isTrue(), x.isTrue() || y.isTrue()))
		}
		return infix(boolType, x, inLua(op), y)
	}
	if isEquality := op == "==" || op == "!="; isEquality && x.isTyped && y.isLiteral && y.kind == integer && !y.isTrue() {
		return comparison(t.guarded(x), inLua(op), nilValue)
	}
	x, y = t.plain(x), t.plain(y)
	switch {
	case inverses[inLua(op)] != "":
		return t.compare(at, x, inLua(op), y)
	case x.kind == text && x.isLiteral && y.isLiteral && op == "+":
		if y.kind == text {
			return textLiteral(x.text + y.text)
		} else if y.kind == integer && y.isNonNegative() {
			return textLiteral(x.text[min(y.bits(), int64(len(x.text))):])
		}
	case x.kind == pointer || y.kind == pointer:
		return t.movePointer(at, x, op, y)
	case x.kind == boolean && y.kind == boolean && strings.Contains("&|^", op):
		return comparison(infix(int64Type, t.word(x), inLua(op), t.word(y)), "~=", number(0))
	case x.kind == boolean && y.kind == boolean:
		refuse(at, "arithmetic on two bools")
	case x.kind == integer && y.kind == integer && x.isLiteral && y.isLiteral:
		return fold(at, x, op, y)
	case x.kind <= integer && y.kind <= integer:
		return t.arithmetic(at, t.word(x), op, t.word(y))
	}
	fail(at, "%s does not take %s and %s", op, x.valueType, y.valueType)
	return x
}

// fold computes with literals. bpftrace does that exactly, and with the signs of the values and not of their types.
func fold(at diag.Span, x value, op string, y value) value {
	a, b, result := x.number, y.number, new(big.Int)
	isValid := a.Sign() >= 0 && b.Sign() >= 0 || a.IsInt64() && b.IsInt64()
	switch op {
	case "/", "%":
		if isValid = isValid && b.Sign() != 0; isValid {
			choose(op == "/", result.Quo, result.Rem)(a, b)
		}
	case "<<", ">>":
		if isValid = isValid && b.IsUint64() && b.Uint64() < 64; !isValid {
			break
		} else if op == ">>" {
			result.Rsh(a, uint(b.Uint64()))
		} else if result.SetInt64(x.bits() << b.Uint64()); a.Sign() >= 0 {
			result.SetUint64(uint64(result.Int64()))
		}
	default:
		map[string]func(a, b *big.Int) *big.Int{"+": result.Add, "-": result.Sub, "*": result.Mul, "&": result.And, "|": result.Or, "^": result.Xor}[op](a, b)
	}
	if !isValid || !fitsWord(result) {
		fail(at, "the result is not defined, or does not fit in 64 bits")
	}
	folded := intLiteral(result)
	// The expression says more than its value, wherever Lua computes the same bits from it.
	if luaOp := choose(op == "/", "//", inLua(op)); !strings.Contains("/%>>", op) || x.isNonNegative() && y.isNonNegative() {
		written := infix(folded.valueType, x, luaOp, y)
		folded.code, folded.level = written.code, written.level
	}
	return folded
}

func (t *translator) arithmetic(at diag.Span, x value, op string, y value) value {
	signed := op == "-" || x.flexible && y.flexible || x.signed && !x.flexible || y.signed && !y.flexible
	result := intType(8, signed)
	switch op {
	case "/", "%":
		return t.divide(at, result, x, op, y)
	case "<<", ">>":
		// BPF takes only the low six bits of a count, where Lua would give 0.
		if !y.isLiteral || y.bits()&63 != y.bits() {
			y = infix(int64Type, y, "&", number(63))
		}
	}
	v := infix(result, x, inLua(op), y)
	v.isNatural = op == "&" && (x.isNonNegative() || y.isNonNegative()) || op == ">>" && (x.isNonNegative() || y.isLiteral && y.isTrue())
	return v
}

// divide takes both operands as unsigned, as bpftrace does. Division by zero gives 1 there.
func (t *translator) divide(at diag.Span, result *valueType, x value, op string, y value) value {
	v := call(result, choose(op == "/", "bt.div", "bt.mod"), x, y)
	if x.isNonNegative() && y.isNonNegative() {
		v = infix(result, x, choose(op == "/", "//", op), y)
	}
	if !y.isLiteral || !y.isTrue() {
		return t.located(at, call(result, "try", v, number(1)))
	}
	v.isNatural = op == "/" && y.bits() != 1 || x.isNonNegative() || op == "%" && y.isNonNegative()
	return v
}

func (t *translator) movePointer(at diag.Span, x value, op string, y value) value {
	if op == "+" && y.kind == pointer {
		x, y = y, x
	}
	if op != "+" && op != "-" || x.kind != pointer || y.kind > integer {
		fail(at, "%s does not take %s and %s", op, x.valueType, y.valueType)
	}
	return infix(x.valueType, x, op, scaled(t.word(y), t.complete(x.element, at).size))
}

// scaled returns the offset of an element. That of void is one byte.
func scaled(index value, size int) value {
	switch {
	case size <= 1:
		return index
	case index.isLiteral:
		return number(index.bits() * int64(size))
	}
	return infix(int64Type, index, "*", number(size))
}

// compare takes Lua's operator.
func (t *translator) compare(at diag.Span, x value, op string, y value) value {
	isEquality := op == "==" || op == "~="
	switch {
	case x.isLiteral && y.isLiteral && x.kind == y.kind:
		order := strings.Compare(x.text, y.text)
		if x.kind != text {
			order = x.number.Cmp(y.number)
		}
		return boolLiteral(map[string]bool{"==": order == 0, "~=": order != 0, "<": order < 0, "<=": order <= 0, ">": order > 0, ">=": order >= 0}[op])
	case x.kind == boolean && y.kind == boolean && isEquality:
		return comparison(x, op, y)
	case x.kind <= pointer && y.kind <= pointer:
		return compareIntegers(t.word(x), op, t.word(y))
	case !isEquality || promote(x.valueType, y.valueType) == nil && (!x.isName || y.kind != text):
		fail(at, "%s and %s cannot be compared in this way", x.valueType, y.valueType)
	case x.kind == symbol && y.kind == symbol && x.isName != y.isName:
		refuse(at, "a comparison of func with a symbol of an address")
	case x.hasFields():
		equal := call(boolType, "bt.equal", x, y)
		return choose(op == "==", equal, not(equal))
	}
	return comparison(x, op, y)
}

func compareIntegers(x value, op string, y value) value {
	isSigned := x.kind == integer && y.kind == integer && promote(x.valueType, y.valueType).signed
	switch {
	case op == "==" || op == "~=" || isSigned || x.isNonNegative() && y.isNonNegative():
		return comparison(x, op, y)
	case op == ">" && y.isLiteral && !y.isTrue():
		return comparison(x, "~=", y)
	case op == ">" || op == "<=":
		x, y = y, x
	}
	below := call(boolType, "math.ult", x, y)
	return choose(op == "<" || op == ">", below, not(below))
}
