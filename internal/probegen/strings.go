package probegen

import (
	"fmt"
	"strings"
)

const longestInteger = len("-9223372036854775808")

var integerFormats = []string{"b", "B", "<i2", ">I2", "<I3", ">i3", "<i4", ">I4", "<i7", "<i8", ">I8", "xB", "!4<Xi4i4"}

// text returns a string of at most longest bytes.
func (g *generator) text(longest, depth int) string {
	g.spend(10)
	switch g.IntN(8) {
	case 0, 1:
		left := g.IntN(longest + 1)
		return fmt.Sprintf("(%s .. %s)", g.piece(left, depth), g.piece(longest-left, depth))
	case 2:
		if longest >= longestInteger {
			t := pick(g, integerType, integerType.orNil(), booleanType.orNil())
			return fmt.Sprintf("tostring(%s)", g.expression(t, depth))
		}
	case 3:
		if longest >= len("boolean") {
			return fmt.Sprintf("type(%s)", g.expression(g.solidType().orNil(), depth))
		}
	case 4:
		return fmt.Sprintf("(%s):sub(%s)", g.expression(textType(longest), depth), g.position(depth))
	case 5, 6:
		return fmt.Sprintf("string.sub(%s, %s, %s)", g.expression(textType(longest), depth), g.position(depth), g.position(depth))
	}
	if longest == 0 {
		return `""`
	}
	whole := fmt.Sprintf("(%s .. %s)", g.piece(g.someText().longest, depth), g.piece(g.someText().longest, 0))
	return whole + fmt.Sprintf(pick(g, ":sub(1, %d)", ":sub(-%d)"), longest)
}

// piece returns an operand of a concatenation.
func (g *generator) piece(longest, depth int) string {
	if longest >= longestInteger && g.oneIn(4) {
		g.spend(10)
		return g.expression(integerType, depth)
	}
	return g.expression(textType(longest), depth)
}

func (g *generator) needle(depth int) string {
	if g.oneIn(2) {
		return g.literal(textType(10))
	}
	return g.expression(g.someText(), depth)
}

func (g *generator) find(depth int) string {
	g.spend(20)
	return fmt.Sprintf("string.find(%s, %s, %s, true)", g.expression(g.someText(), depth), g.needle(depth), pick(g, "1", g.position(0)))
}

// search returns an integer that a string gives, or nil.
func (g *generator) search(depth int) string {
	if g.oneIn(2) {
		return "(" + g.find(depth) + ")"
	}
	g.spend(3)
	return fmt.Sprintf("((%s):byte(%s))", g.expression(g.someText(), depth), pick(g, "", g.position(0), g.position(0)))
}

func (g *generator) unpack(format string, depth int) string {
	g.spend(8)
	return fmt.Sprintf("string.unpack(%q, %s%s)", format, g.expression(g.someText(), depth), pick(g, "", ", "+g.position(0)))
}

// severalFromString declares the results of find, byte or unpack.
func (g *generator) severalFromString() {
	switch absent := integerType.orNil(); g.IntN(3) {
	case 0:
		g.locals(g.find(1), absent, absent)
	case 1:
		first := 1 + g.IntN(6)
		g.locals(fmt.Sprintf("(%s):byte(%d, %d)", g.value(g.someText()), first, first+g.IntN(3)), absent, absent, absent)
	default:
		g.unpackSeveral()
	}
}

func (g *generator) unpackSeveral() {
	source := g.someText()
	padding := ""
	if !g.mayFault() {
		padding = strings.Repeat("\x00", 40)
	}
	var format string
	var results []luaType
	for range 1 + g.IntN(3) {
		item, t := pick(g, integerFormats...), integerType
		if g.oneIn(3) {
			item, t = pick(g, "z", "c3", "c0"), textType(source.longest+len(padding))
			if padding == "" && g.oneIn(2) {
				item = "s1"
			}
		}
		// Alignment stays on once it is set, and then takes only powers of two.
		format, results = format+item+" !1 ", append(results, t)
		g.spend(15)
	}
	g.locals(fmt.Sprintf("string.unpack(%q, %s .. %s)", format, g.value(source), Quote(padding)), append(results, integerType)...)
}
