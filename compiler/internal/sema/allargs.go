package sema

import (
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A printedArg is one of the arguments that print(args) and emit(args) show.
type printedArg struct {
	target.Arg
	key  types.Key
	node *Node
}

// allArgs reads every numbered argument that can be represented as a value.
func (r *reader) allArgs(at diag.Span) (all []printedArg) {
	for i, arg := range r.site.numberedArgs() {
		if !isWhole(arg) {
			continue
		}
		key := types.Key{Name: arg.Name}
		if arg.Name == "" {
			key.Index = i + 1
		}
		if n := r.wholeValue(r.readArg(arg, OpArgument, at), at); n != nil {
			all = append(all, printedArg{arg, key, r.site.shown(arg, n)})
		}
	}
	return all
}

func (r *reader) argsRecord(at diag.Span) *Node {
	fields := &Node{Op: OpRecord, Type: types.Type{Kind: types.Record}}
	for _, arg := range r.allArgs(at) {
		fields.addField(arg.key, arg.node)
	}
	return fields
}

// wholeValue turns a struct that is passed by value, or a tracepoint's short
// array, into a record. It returns nil for what cannot be read.
func (r *reader) wholeValue(v value, at diag.Span) *Node {
	const longestArray = 16
	whole := &Node{Op: OpRecord, Type: types.Type{Kind: types.Record}}
	add := func(key types.Key, part value) {
		if n := r.wholeValue(part, at); n != nil {
			whole.addField(key, n)
		}
	}
	switch v := v.(type) {
	case inRegisters:
		if array, isArray := btf.UnderlyingType(v.typ).(*btf.Array); isArray {
			for i := range min(int(array.Nelems), longestArray) {
				add(types.Key{Index: i + 1}, r.partOf(v, term{knownInt(int64(i)), at}, at))
			}
		}
		for _, m := range types.Members(v.typ) {
			add(types.Key{Name: m.Name}, r.member(v.place, v.typ, term{knownString(m.Name), at}, at))
		}
		return whole
	case goSlice:
		whole.addField(types.Key{Name: "len"}, v.length)
		return whole
	case *Node:
		array, isArray := btf.UnderlyingType(v.Type.Target).(*btf.Array)
		if !isArray || v.Type.Nil || array.Nelems == 0 || array.Nelems > longestArray {
			return r.node(term{v, at})
		}
		for i := range int(array.Nelems) {
			add(types.Key{Index: i + 1}, r.dereference(term{v, at}, term{knownInt(int64(i)), at}, at))
		}
		return whole
	}
	return nil
}

// isWhole reports whether all of an argument is available, with no part optimised away.
func isWhole(arg target.Arg) bool {
	if arg.Loc.Kind != target.InPieces {
		return arg.Loc.Kind != target.Unavailable
	}
	for _, m := range types.Members(arg.Type) {
		if _, found := pieceAt(arg.Loc, int64(m.Offset.Bytes()), 1); !found && target.Words(m.Type) > 0 {
			return false
		}
	}
	return true
}
