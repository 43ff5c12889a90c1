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

func (b *builder) stringLength(s term, role string, at diag.Span) value {
	if text, ok := constantOf[capture.String](s.value); ok {
		return knownInt(int64(len(text)))
	}
	n := b.text(s, role)
	if origin(n).Op == OpReadArray {
		return knownInt(int64(n.Type.Cap))
	}
	return b.word(OpLength, at, n)
}

func (b *builder) concat(left, right term, at diag.Span) value {
	parts := [2]term{left, right}
	for i, part := range parts {
		if _, isNode := part.value.(*Node); isNode {
			b.requirePresent(part, "concatenated")
		}
		if parts[i].value = b.asText(part); parts[i].value == nil {
			hint := ""
			switch b.runTimeType(part).Kind {
			case types.Pointer:
				hint = fmt.Sprintf("read the string that it points to with str(%s)", shortText(part.at))
			case types.Symbol, types.Stack, types.Float, types.Copy, types.Cgroup, types.Container:
				hint = fmt.Sprintf(`only the host makes text of it; print it with printf("%%s\n", %s)`, shortText(part.at))
			case types.Address:
				hint = fmt.Sprintf(`only the host makes text of it; print it with printf("%%s:%%d\n", %s, n), or make a key of the parts: {%[1]s, n}`, shortText(part.at))
			}
			fail(part.at, hint, "cannot concatenate %s, which is %s", quote(part.at), b.describe(part))
		}
	}
	first, leftIsConstant := constantOf[capture.String](parts[0].value)
	second, rightIsConstant := constantOf[capture.String](parts[1].value)
	if leftIsConstant && rightIsConstant && len(first)+len(second) <= types.MaxString {
		return knownString(string(first + second))
	}
	x, y := b.node(parts[0]), b.node(parts[1])
	return b.apply(OpConcat, types.Text(min(x.Type.Cap+y.Type.Cap, types.MaxString)), at, x, y)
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

func (call *builtinCall) substring(s, from, to term) value {
	text, isConstant := constantOf[capture.String](s.value)
	i, fromIsConstant := constantOf[capture.Int](from.value)
	j, toIsConstant := constantOf[capture.Int](to.value)
	if isConstant && fromIsConstant && toIsConstant {
		start, end := clampRange(int64(i), int64(j), int64(len(text)))
		return knownString(string(text[start:end]))
	}
	n := call.text(s, call.role(0))
	room := int64(n.Type.Cap)
	switch {
	case fromIsConstant && toIsConstant && (i >= 0 || j < 0):
		start, end := clampRange(int64(i), int64(j), room)
		room = end - start
	case toIsConstant && j >= 0:
		room = min(room, int64(j))
	}
	return call.apply(OpSubstring, types.Text(int(room)), call.at, n, call.integer(from, call.role(1)), call.integer(to, call.role(2)))
}

func (call *builtinCall) hasAffix() value {
	op, test := OpStartsWith, strings.HasPrefix
	if call.name == "string.endswith" {
		op, test = OpEndsWith, strings.HasSuffix
	}
	s, isConstant := constantOf[capture.String](call.arg(0).value)
	if affix, ok := constantOf[capture.String](call.arg(1).value); ok && isConstant {
		return knownBool(test(string(s), string(affix)))
	}
	return call.test(op, call.at, call.text(call.arg(0), call.role(0)), call.text(call.arg(1), call.role(1)))
}

func (b *builder) bytesAt(s, offset *Node, size int, at diag.Span) *Node {
	return b.add(&Node{Op: OpBytes, Type: types.Integer(), At: at, Args: []*Node{s, offset}, Size: size})
}

func (call *builtinCall) stringByte() list {
	const maxBytes = 64
	s, from, at := call.arg(0), call.optional(1), call.at
	to := call.optionalOr(2, from.value)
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
		return call.absentIfNil(0, term{call.byteAt(s, from), at})
	case !fromIsConstant || !toIsConstant || i < 1 || j < 0 || j-i >= maxBytes:
		fail(at, "take one byte at a time, or use string.unpack",
			"in a probe, a range of bytes needs constant positions from 1, and at most %d bytes", maxBytes)
	}
	for call.text(s, call.role(0)); i <= j; i++ {
		results.terms = append(results.terms, term{call.byteAt(s, term{knownInt(int64(i)), at}), at})
	}
	return call.absentIfNil(0, results.terms...)
}

// absentIfNil returns a list of integers whose run-time length stops before the first nil. The
// first least terms always count.
func (b *builder) absentIfNil(least int, terms ...term) list {
	results := list{terms: terms}
	if !slices.ContainsFunc(terms[least:], func(t term) bool { return b.runTimeType(t).Nil }) {
		return results
	}
	count := intNode(int64(least))
	for _, t := range terms[least:] {
		count = b.word(OpAdd, t.at, count, b.word(OpSelect, t.at, b.node(t), intNode(1), intNode(0)))
	}
	results.count = count
	return results
}

// byteAt gives the byte at one of Lua's positions, or nil.
func (call *builtinCall) byteAt(s, position term) value {
	at := call.at
	n, i := call.text(s, call.role(0)), call.integer(position, call.role(1))
	length := call.stringLength(s, "", at)
	end := call.node(term{length, at})
	offset := call.word(OpSelect, at, call.test(OpLess, at, i, intNode(0)), call.word(OpAdd, at, end, i), call.word(OpSub, at, i, intNode(1)))
	size, sizeIsKnown := constantOf[capture.Int](length)
	if k, ok := constantOf[capture.Int](position.value); ok && sizeIsKnown && k >= 1 && k <= size {
		return call.bytesAt(n, offset, 1, at)
	}
	found := call.choose(at, func(done *label) value {
		call.jumpIf(term{call.test(OpUnsignedLess, at, offset, end), at}, false, done, single(known{}, at))
		return call.bytesAt(n, offset, 1, at)
	})
	// A loop up to #s knows that the byte exists, though types cannot show that. So arithmetic on
	// it is allowed.
	found.(*Node).nilChecked = true
	return found
}

func (call *builtinCall) stringFind() list {
	s, wanted, from, at := call.arg(0), call.arg(1), call.optional(2), call.at
	pattern, patternIsConstant := constantOf[capture.String](wanted.value)
	_, mayBePattern := call.truths(call.optional(3))
	if mayBePattern && (!patternIsConstant || strings.ContainsAny(string(pattern), "^$*+?.([%-")) {
		fail(at, "search for plain text: s:find(text, 1, true)", "a probe has no patterns")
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
	haystack, needle := call.text(s, call.role(0)), call.text(wanted, call.role(1))
	start := term{call.apply(OpFind, types.Integer().OrNil(), at, haystack, needle, call.integer(from, call.role(2))), at}
	end := call.choose(at, func(done *label) value {
		call.jumpIf(start, false, done, single(known{}, at))
		before := call.arithmetic(syntax.Sub, start, term{knownInt(1), at}, at)
		return call.arithmetic(syntax.Add, term{before, at}, term{call.stringLength(wanted, "", at), at}, at)
	})
	// The end is there whenever the start is.
	end.(*Node).nilChecked = true
	return call.absentIfNil(1, start, term{end, at})
}
