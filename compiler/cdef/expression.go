package cdef

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// An integer is a value of type int or long, signed or not. Narrower types are promoted to int.
type integer struct {
	value          int64
	long, unsigned bool
}

// with returns a value converted to the type of n.
func (n integer) with(value int64) integer {
	switch {
	case n.long:
		n.value = value
	case n.unsigned:
		n.value = int64(uint32(value))
	default:
		n.value = int64(int32(value))
	}
	return n
}

func (n integer) isNegative() bool { return n.value < 0 && !n.unsigned }

func truth(holds bool) integer {
	if holds {
		return integer{value: 1}
	}
	return integer{}
}

func sizeValue(size int64) integer { return integer{size, true, true} }

// balance applies C's usual arithmetic conversions.
func balance(x, y integer) (integer, integer) {
	common := integer{long: x.long || y.long}
	common.unsigned = x.unsigned && x.long == common.long || y.unsigned && y.long == common.long
	return common.with(x.value), common.with(y.value)
}

// evaluate returns the value of tokens that must be one whole expression.
func (s *Scope) evaluate(tokens []token, within diag.Span) integer {
	p := newParser(s, tokens, within)
	p.onlyEvaluates = true
	n := p.expression()
	if !p.atEnd() {
		p.unexpected("an operator")
	}
	return n
}

func (p *parser) expression() integer {
	defer p.depth.enter(p.peek().at)()
	test := p.binary(1)
	if !p.accept("?") {
		return test
	}
	yes := p.evaluatedIf(test.value != 0, p.expression)
	p.expect(":")
	yes, no := balance(yes, p.evaluatedIf(test.value == 0, p.expression))
	if test.value != 0 {
		return yes
	}
	return no
}

// evaluatedIf parses an operand that C evaluates only if a condition holds. Otherwise the operand
// may divide by zero.
func (p *parser) evaluatedIf(holds bool, operand func() integer) integer {
	defer func(outer bool) { p.unevaluated = outer }(p.unevaluated)
	p.unevaluated = p.unevaluated || !holds
	return operand()
}

func precedence(operator string) int {
	switch operator {
	case "||":
		return 1
	case "&&":
		return 2
	case "|":
		return 3
	case "^":
		return 4
	case "&":
		return 5
	case "==", "!=":
		return 6
	case "<", ">", "<=", ">=":
		return 7
	case "<<", ">>":
		return 8
	case "+", "-":
		return 9
	case "*", "/", "%":
		return 10
	}
	return 0
}

func (p *parser) binary(lowest int) integer {
	left := p.unary()
	for precedence(p.peek().text) >= lowest {
		op := p.next()
		isDecided := op.text == "&&" && left.value == 0 || op.text == "||" && left.value != 0
		left = p.apply(op, left, p.evaluatedIf(!isDecided, func() integer { return p.binary(precedence(op.text) + 1) }))
	}
	return left
}

func (p *parser) apply(op token, x, y integer) integer {
	switch op.text {
	case "&&":
		return truth(x.value != 0 && y.value != 0)
	case "||":
		return truth(x.value != 0 || y.value != 0)
	case "<<", ">>":
		return p.shift(op, x, y)
	}
	switch x, y = balance(x, y); op.text {
	case "+":
		return x.with(x.value + y.value)
	case "-":
		return x.with(x.value - y.value)
	case "*":
		return x.with(x.value * y.value)
	case "&":
		return x.with(x.value & y.value)
	case "|":
		return x.with(x.value | y.value)
	case "^":
		return x.with(x.value ^ y.value)
	case "/", "%":
		return p.divide(op, x, y)
	}
	order := cmp.Compare(x.value, y.value)
	if x.unsigned {
		order = cmp.Compare(uint64(x.value), uint64(y.value))
	}
	if op.text == "!=" {
		return truth(order != 0)
	}
	return truth(strings.Contains(op.text, [...]string{"<", "=", ">"}[order+1]))
}

func (p *parser) shift(op token, x, y integer) integer {
	count := uint64(y.value)
	switch {
	case (count >= 64 || count >= 32 && !x.long) && !p.unevaluated:
		fail(op.at, "to shift by 32 or more, make the number a long, as in 1UL", "cannot shift this value by %d bits", y.value)
	case op.text == "<<":
		return x.with(x.value << count)
	case x.unsigned:
		return x.with(int64(uint64(x.value) >> count))
	}
	return x.with(x.value >> count)
}

func (p *parser) divide(op token, x, y integer) integer {
	if y.value == 0 {
		if !p.unevaluated {
			fail(op.at, "", "division by zero")
		}
		return x
	}
	quotient := x.value / y.value
	if x.unsigned {
		quotient = int64(uint64(x.value) / uint64(y.value))
	}
	if op.text == "/" {
		return x.with(quotient)
	}
	return x.with(x.value - quotient*y.value)
}

func (p *parser) unary() integer {
	t := p.peek()
	if t.text == "(" && !p.startsType(p.ahead(1)) {
		p.next()
		n := p.expression()
		p.expect(")")
		return n
	}
	if t.text != "" && (isDigit(t.text[0]) || t.text[0] == '\'') {
		return p.literal(p.next())
	}
	defer p.depth.enter(t.at)()
	switch t.text {
	case "(":
		typ := p.parenthesisedType()
		return convert(p.unary(), p.complete(typ, t.at), t.at)
	case "+", "-", "~", "!":
		p.next()
		n := p.unary()
		return [...]integer{n, n.with(-n.value), n.with(^n.value), truth(n.value == 0)}[strings.Index("+-~!", t.text)]
	case "sizeof":
		return sizeValue(p.sizeOf(p.typeAfter(p.next()), t.at))
	case "_Alignof", "alignof", "__alignof__", "__alignof":
		return sizeValue(p.alignmentOf(p.typeAfter(p.next())))
	}
	if !t.isName() {
		p.unexpected("an integer")
	}
	return p.enumerator(p.next())
}

// typeAfter parses the operand of sizeof or alignof.
func (p *parser) typeAfter(operator token) btf.Type {
	if p.peek().text == "(" && !p.startsType(p.ahead(1)) {
		fail(p.ahead(1).at, "", "in cdef, %s takes a type, and %s is not one", operator.text, p.ahead(1))
	}
	return p.complete(p.parenthesisedType(), operator.at)
}

func convert(n integer, to btf.Type, at diag.Span) integer {
	scalar, isScalar := types.ScalarOf(to)
	switch {
	case !isScalar:
		fail(at, "", "a constant cannot be cast to %s", types.CName(to))
	case scalar.Bool:
		return truth(n.value != 0)
	}
	unused := 64 - 8*scalar.Size
	value := int64(uint64(n.value) << unused >> unused)
	if scalar.Signed {
		value = n.value << unused >> unused
	}
	return integer{value, scalar.Size == 8, !scalar.Signed && scalar.Size >= 4}
}

func (p *parser) enumerator(name token) integer {
	if n, found := p.enumerators[name.text]; found {
		return n
	}
	if constant, found := p.fromHeaders[name.text]; found {
		return p.valueOf(constant)
	}
	if p.outer != nil {
		// If the outer types cannot be read, the name is as unknown as if they lacked it.
		if value, found, _ := p.outer.Enumerator(name.text); found {
			return narrowest(integer{value: value, long: true})
		}
	}
	fail(name.at, "gtr has the constants of common headers only; add its #include or its #define", "unknown constant %s", name)
	return integer{}
}

// narrowest returns an enum's constant as an int, if it fits one.
func narrowest(n integer) integer {
	if (n.value >= 0 || n.isNegative()) && int64(int32(n.value)) == n.value {
		return integer{value: n.value}
	}
	return n
}

func (p *parser) literal(t token) integer {
	if t.text[0] == '\'' {
		return p.character(t)
	}
	digits := strings.TrimRight(t.text, "uUlL")
	suffix := strings.ToLower(t.text[len(digits):])
	value, err := strconv.ParseUint(digits, 0, 64)
	if err != nil || strings.ContainsAny(digits, "_oO") {
		fail(t.at, "", "%s is not an integer that fits in 64 bits", t)
	}
	// The type is the first that can hold the value. A decimal number stays signed if it can.
	n := integer{value: int64(value), long: strings.Contains(suffix, "l"), unsigned: strings.Contains(suffix, "u")}
	mayBeUnsigned := n.unsigned || digits[0] == '0'
	switch {
	case value > math.MaxInt64:
		n.long, n.unsigned = true, true
	case value > math.MaxUint32, value > math.MaxInt32 && !mayBeUnsigned:
		n.long = true
	case value > math.MaxInt32 && !n.long:
		n.unsigned = true
	}
	return n
}

func (p *parser) character(t token) integer {
	inside, closed := strings.CutSuffix(t.text[1:], "'")
	// Go wants three digits in an octal escape, and C takes one to three.
	if digits, isEscape := strings.CutPrefix(inside, `\`); isEscape && digits != "" && len(digits) < 3 && isDigit(digits[0]) {
		inside = `\` + "00"[len(digits)-1:] + digits
	}
	value, isWide, tail, err := strconv.UnquoteChar(inside, '\'')
	if !closed || err != nil || isWide || tail != "" {
		fail(t.at, "", "%s is not one character of one byte", t.text)
	}
	return convert(integer{value: int64(value)}, p.char(), t.at)
}
