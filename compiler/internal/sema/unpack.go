package sema

import (
	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/pack"
	"gtr/dsl/syntax"
)

// An unpacker is one call of string.unpack.
type unpacker struct {
	*builtinCall
	data           term
	length, offset value
}

func (call *builtinCall) stringUnpack() (results list) {
	items, err := pack.Parse(call.constantString(call.arg(0), "the format of string.unpack"))
	if err != nil {
		fail(call.arg(0).at, "", "bad format for string.unpack: %v", err)
	}
	u := &unpacker{builtinCall: call, data: call.arg(1)}
	u.length = call.stringLength(u.data, call.role(1), call.at)
	u.start(call.optional(2))
	for _, item := range items {
		if v := u.item(item); item.HasValue() {
			results.terms = append(results.terms, term{v, call.at})
		}
	}
	results.terms = append(results.terms, term{u.compute(syntax.Add, u.offset, knownInt(1)), call.at})
	return results
}

func (u *unpacker) compute(op syntax.Op, x, y value) value {
	return u.arithmetic(op, term{x, u.at}, term{y, u.at}, u.at)
}

func (u *unpacker) nodeOf(v value) *Node { return u.node(term{v, u.at}) }

func (u *unpacker) start(position term) {
	at := u.at
	if i, isConstant := constantOf[capture.Int](position.value); isConstant && i >= 0 {
		u.offset = knownInt(int64(max(i, 1) - 1))
	} else {
		i := u.integer(position, u.role(2))
		fromEnd := u.word(OpAdd, at, u.nodeOf(u.length), i)
		offset := u.word(OpSelect, at, u.test(OpLess, at, i, intNode(0)), fromEnd, u.word(OpSub, at, i, intNode(1)))
		u.offset = u.word(OpMax, at, offset, intNode(0))
	}
	u.faultOn(u.test(OpLess, at, u.nodeOf(u.length), u.nodeOf(u.offset)), "the position was past the end of the string")
}

// take moves past size bytes, and returns the offset of the first.
func (u *unpacker) take(size value) value {
	left := u.nodeOf(u.compute(syntax.Sub, u.length, u.offset))
	u.faultOn(u.test(OpUnsignedLess, u.at, left, u.nodeOf(size)), "the string was too short to unpack")
	first := u.offset
	u.offset = u.compute(syntax.Add, first, size)
	return first
}

func (u *unpacker) item(item pack.Item) value {
	if item.Align > 1 {
		u.take(u.compute(syntax.BitAnd, u.compute(syntax.Sub, knownInt(0), u.offset), knownInt(int64(item.Align-1))))
	}
	switch item.Kind {
	case pack.Float, pack.Double:
		fail(u.arg(0).at, "unpack its bits as an integer", "a probe has no numbers with a fraction")
	case pack.Int, pack.Uint:
		return u.number(item)
	case pack.Fixed:
		return u.slice(knownInt(int64(item.Size)))
	case pack.Counted:
		return u.slice(u.number(item))
	case pack.Zero:
		nul := u.apply(OpFind, types.Integer().OrNil(), u.at, u.node(u.data), u.nodeOf(knownString("\x00")), u.nodeOf(u.compute(syntax.Add, u.offset, knownInt(1))))
		u.faultIf(term{nul, u.at}, false, "the string to unpack had no NUL")
		text := u.slice(u.compute(syntax.Sub, u.compute(syntax.Sub, nul, knownInt(1)), u.offset))
		u.offset = nul
		return text
	}
	u.take(knownInt(int64(item.Size)))
	return nil
}

func (u *unpacker) number(item pack.Item) value {
	if item.Size > types.WordSize {
		fail(u.arg(0).at, "unpack it as two integers", "a probe's integers have at most 8 bytes")
	}
	word := u.bytesAt(u.node(u.data), u.nodeOf(u.take(knownInt(int64(item.Size)))), item.Size, u.at)
	if item.BigEndian {
		word = u.word(OpShiftRight, u.at, u.swap(word, types.WordSize), intNode(int64(64-8*item.Size)))
	}
	return u.extend(word, 8*item.Size, item.Kind == pack.Int, u.at)
}

func (call *builtinCall) swap(word *Node, size int) *Node {
	return call.add(&Node{Op: OpSwap, Type: types.Integer(), At: call.at, Args: []*Node{word}, Size: size})
}

func (u *unpacker) slice(size value) value {
	first := u.compute(syntax.Add, u.take(size), knownInt(1))
	text := u.substring(u.data, term{first, u.at}, term{u.offset, u.at})
	if n, isNode := text.(*Node); isNode {
		if most, isConstant := constantOf[capture.Int](size); isConstant {
			n.Type.Cap = min(n.Type.Cap, int(most))
		}
	}
	return text
}
