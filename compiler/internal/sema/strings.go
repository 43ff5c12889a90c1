package sema

import (
	"fmt"
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

func (c *checker) stringLength(s term, role string, at diag.Span) value {
	if text, ok := constantOf[capture.String](s.value); ok {
		return knownInt(int64(len(text)))
	}
	n := c.text(s, role)
	if origin(n).Op == OpReadArray {
		return knownInt(int64(n.Type.Cap))
	}
	return c.word(OpLength, at, n)
}

func (c *checker) concat(left, right term, at diag.Span) value {
	parts := [2]term{left, right}
	for i, part := range parts {
		if _, isNode := part.value.(*Node); isNode {
			c.present(part, "concatenated")
		}
		if parts[i].value = c.asText(part); parts[i].value == nil {
			hint := ""
			if c.runTimeType(part).Kind == types.Pointer {
				hint = fmt.Sprintf("read the string that it points to with str(%s)", shortText(part.at))
			}
			c.fail(part.at, hint, "cannot concatenate %s, which is %s", quote(part.at), c.describe(part))
		}
	}
	a, leftIsConstant := constantOf[capture.String](parts[0].value)
	b, rightIsConstant := constantOf[capture.String](parts[1].value)
	if leftIsConstant && rightIsConstant && len(a)+len(b) <= types.MaxString {
		return knownString(string(a + b))
	}
	x, y := c.node(parts[0]), c.node(parts[1])
	return c.apply(OpConcat, types.Text(min(x.Type.Cap+y.Type.Cap, types.MaxString)), at, x, y)
}

// clampRange turns Lua's positions into offsets in a string of a length.
func clampRange(i, j, length int64) (start, end int64) {
	if i < 0 {
		i += length + 1
	}
	if j < 0 {
		j += length + 1
	}
	start = min(max(i, 1)-1, length)
	return start, max(min(j, length), start)
}

func (c *checker) substring(s, from, to term, call *builtinCall) value {
	text, isConstant := constantOf[capture.String](s.value)
	i, fromIsConstant := constantOf[capture.Int](from.value)
	j, toIsConstant := constantOf[capture.Int](to.value)
	if isConstant && fromIsConstant && toIsConstant {
		start, end := clampRange(int64(i), int64(j), int64(len(text)))
		return knownString(string(text[start:end]))
	}
	n := c.text(s, call.role(0))
	room := int64(n.Type.Cap)
	switch {
	case fromIsConstant && toIsConstant && (i >= 0 || j < 0):
		start, end := clampRange(int64(i), int64(j), room)
		room = end - start
	case toIsConstant && j >= 0:
		room = min(room, int64(j))
	}
	return c.apply(OpSubstring, types.Text(int(room)), call.at, n, c.integer(from, call.role(1)), c.integer(to, call.role(2)))
}

func (c *checker) hasAffix(call *builtinCall) value {
	op, test := OpStartsWith, strings.HasPrefix
	if call.name == "string.endswith" {
		op, test = OpEndsWith, strings.HasSuffix
	}
	s, isConstant := constantOf[capture.String](call.arg(0).value)
	if affix, ok := constantOf[capture.String](call.arg(1).value); ok && isConstant {
		return knownBool(test(string(s), string(affix)))
	}
	return c.test(op, call.at, c.text(call.arg(0), call.role(0)), c.text(call.arg(1), call.role(1)))
}

func (c *checker) bytesAt(s, offset *Node, size int, at diag.Span) *Node {
	return c.add(&Node{Op: OpBytes, Type: types.Integer(), At: at, Args: []*Node{s, offset}, Size: size})
}

func (c *checker) stringByte(call *builtinCall) list {
	const mostBytes = 64
	s, from, at := call.arg(0), call.optional(1, knownInt(1)), call.at
	to := call.optional(2, from.value)
	text, isConstant := constantOf[capture.String](s.value)
	i, fromIsConstant := constantOf[capture.Int](from.value)
	j, toIsConstant := constantOf[capture.Int](to.value)
	var results list
	switch {
	case isConstant && fromIsConstant && toIsConstant:
		start, end := clampRange(int64(i), int64(j), int64(len(text)))
		for _, b := range []byte(text[start:end]) {
			results.terms = append(results.terms, term{knownInt(int64(b)), at})
		}
		return results
	case to.value == from.value:
		return c.absentIfNil(0, term{c.byteAt(s, from, call), at})
	case !fromIsConstant || !toIsConstant || i < 1 || j < 0 || j-i >= mostBytes:
		c.fail(at, "take one byte at a time, or use string.unpack",
			"in a probe, a range of bytes needs constant positions from 1, and at most %d bytes", mostBytes)
	}
	for c.text(s, call.role(0)); i <= j; i++ {
		results.terms = append(results.terms, term{c.byteAt(s, term{knownInt(int64(i)), at}, call), at})
	}
	return c.absentIfNil(0, results.terms...)
}

// absentIfNil returns a list of integers that ends at the first nil, or after least of them.
func (c *checker) absentIfNil(least int, terms ...term) list {
	results := list{terms: terms}
	if !slices.ContainsFunc(terms[least:], func(t term) bool { return c.runTimeType(t).Nil }) {
		return results
	}
	count := intNode(int64(least))
	for _, t := range terms[least:] {
		count = c.word(OpAdd, t.at, count, c.word(OpSelect, t.at, c.node(t), intNode(1), intNode(0)))
	}
	results.count = count
	return results
}

// byteAt gives the byte at one of Lua's positions, or nil.
func (c *checker) byteAt(s, position term, call *builtinCall) value {
	at := call.at
	n, i := c.text(s, call.role(0)), c.integer(position, call.role(1))
	length := c.stringLength(s, "", at)
	end := c.node(term{length, at})
	offset := c.word(OpSelect, at, c.test(OpLess, at, i, intNode(0)), c.word(OpAdd, at, end, i), c.word(OpSub, at, i, intNode(1)))
	size, sizeIsKnown := constantOf[capture.Int](length)
	if k, ok := constantOf[capture.Int](position.value); ok && sizeIsKnown && k >= 1 && k <= size {
		return c.bytesAt(n, offset, 1, at)
	}
	found := c.choose(at, func(done *label) value {
		c.jumpIf(term{c.test(OpUnsignedLess, at, offset, end), at}, false, done, single(known{}, at))
		return c.bytesAt(n, offset, 1, at)
	})
	// A loop up to #s has shown that the byte is there, in a way that types do not tell.
	found.(*Node).vouched = true
	return found
}

func (c *checker) stringFind(call *builtinCall) list {
	s, wanted, from, at := call.arg(0), call.arg(1), call.optional(2, knownInt(1)), call.at
	pattern, patternIsConstant := constantOf[capture.String](wanted.value)
	_, mayBePattern := c.truths(call.optional(3, known{}))
	if mayBePattern && (!patternIsConstant || strings.ContainsAny(string(pattern), "^$*+?.([%-")) {
		c.fail(at, "search for plain text: s:find(text, 1, true)", "a probe has no patterns")
	}
	text, isConstant := constantOf[capture.String](s.value)
	if init, ok := constantOf[capture.Int](from.value); ok && isConstant && patternIsConstant {
		start, _ := clampRange(int64(init), -1, int64(len(text)))
		found := int64(strings.Index(string(text[start:]), string(pattern)))
		if found < 0 || int(init) > len(text)+1 {
			return single(known{}, at)
		}
		return list{terms: []term{{knownInt(start + found + 1), at}, {knownInt(start + found + int64(len(pattern))), at}}}
	}
	haystack, needle := c.text(s, call.role(0)), c.text(wanted, call.role(1))
	start := term{c.apply(OpFind, types.Integer().OrNil(), at, haystack, needle, c.integer(from, call.role(2))), at}
	end := c.choose(at, func(done *label) value {
		c.jumpIf(start, false, done, single(known{}, at))
		before := c.arithmetic(syntax.Sub, start, term{knownInt(1), at}, at)
		return c.arithmetic(syntax.Add, term{before, at}, term{c.stringLength(wanted, "", at), at}, at)
	})
	// The end is there whenever the start is.
	end.(*Node).vouched = true
	return c.absentIfNil(1, start, term{end, at})
}
