package sema

import (
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/builtin"
	"gtr/compiler/capture"
	"gtr/compiler/types"
)

// The sizes of IP addresses, in bytes.
const (
	ipv4Size = 4
	ipv6Size = 16
)

func (call *builtinCall) read(op Op, most int, more ...*Node) *Node {
	address, space := call.address(call.arg(0), call.role(0))
	call.site.checkReadable(space, call.at)
	return call.add(&Node{Op: op, Type: types.Text(most).OrNil(), At: call.at, Args: append([]*Node{address}, more...), Space: space})
}

func (call *builtinCall) readString() value {
	source := call.arg(0)
	if most := call.optionalOr(1, known{}); call.runTimeType(most).Kind == types.Int && !isConstant(most) {
		fail(most.at, "for a length that is known at run time, use buf(p, len) or str(p, max, len)", "%s must be a constant", call.role(1))
	}
	most, isString := call.size(1), call.runTimeType(source).Kind == types.String
	switch hasLength := call.optional(2).value != (known{}); {
	case hasLength && isString:
		return call.prefix(source, call.intArg(2), most)
	case hasLength:
		return call.read(OpReadString, most, call.intArg(2))
	case !isString:
		return call.read(OpReadString, most)
	}
	// An array of chars is a string already, but may be longer than what was read of it. With a
	// max, it is read again.
	n, isNode := source.value.(*Node)
	switch {
	case len(call.args.terms) == 1:
		return source.value
	case isNode && (n.Op == OpReadString || n.Op == OpReadBuffer):
		return call.add(&Node{Op: n.Op, Type: types.Text(most).OrNil(), At: call.at, Args: n.Args, Space: n.Space})
	}
	return call.substring(source, term{knownInt(1), call.at}, term{knownInt(int64(most)), call.at})
}

func isConstant(t term) bool {
	_, ok := t.value.(known)
	return ok
}

func (call *builtinCall) readBuffer() value {
	length, fallback := call.intArg(1), int64(builtin.DefaultString)
	if n, ok := constantOf[capture.Int](call.arg(1).value); ok {
		fallback = min(max(int64(n), 1), types.MaxString)
	}
	most := call.sizeOr(2, knownInt(fallback))
	if source := call.arg(0); call.runTimeType(source).Kind == types.String {
		return call.prefix(source, length, most)
	}
	return call.read(OpReadBuffer, most, length)
}

// prefix returns the first length bytes of a string, but no more than most.
func (call *builtinCall) prefix(source term, length *Node, most int) value {
	wanted := call.word(OpMin, call.at, call.word(OpMax, call.at, length, intNode(0)), intNode(int64(most)))
	return call.substring(source, term{knownInt(1), call.at}, term{wanted, call.at})
}

// pointsTo reports whether t is a pointer to the struct with a name.
func pointsTo(t types.Type, name string) bool {
	return t.Kind == types.Pointer && btf.UnderlyingType(t.Target).TypeName() == name
}

func (call *builtinCall) filePath() value {
	if of := call.arg(0); call.runTimeType(of).Kind != types.Pointer {
		return call.pathOf(of) // fails
	}
	return call.choose(call.at, func(done *label) value {
		call.jumpIf(term{call.equal(call.arg(0), term{known{}, call.at}, call.at), call.at}, true, done, single(known{}, call.at))
		return call.pathOf(call.arg(0))
	})
}

func (call *builtinCall) pathOf(of term) value {
	mount := intNode(0)
	field := func(name string) term { return term{call.index(of, term{knownString(name), of.at}, of.at), of.at} }
	if pointsTo(call.runTimeType(of), "file") {
		of = field("f_path")
	}
	if pointsTo(call.runTimeType(of), "path") {
		mount, of = call.node(field("mnt")), field("dentry")
	}
	if !pointsTo(call.runTimeType(of), "dentry") {
		fail(of.at, "for a pointer to chars, use str(p)", "path takes a struct file *, a struct path or a struct dentry *, not %s", call.describeC(of))
	}
	return call.apply(OpPath, types.Text(call.size(1)).OrNil(), call.at, call.node(of), mount)
}

func (call *builtinCall) mapping() value {
	address, _ := call.address(call.arg(0), call.role(0))
	return call.apply(OpMapping, call.site.kernelPointer("struct vm_area_struct", call.at).OrNil(), call.at, address)
}

func (call *builtinCall) ipAddress() value {
	source, at := call.arg(0), call.at
	t := call.runTimeType(source)
	size := t.Cap
	switch t.Kind {
	case types.Address:
		return source.value
	case types.Pointer:
		size, _ = btf.Sizeof(t.Target)
		if size != ipv4Size && size != ipv6Size {
			fail(source.at, "for bytes at an address, use ip(buf(p, 4)) or ip(buf(p, 16))", "%s is no IP address", call.describeC(source))
		}
		call.requirePresent(source, "read through")
		source.value = call.memory.byteArray(call.memory.pointee(source), types.Bytes, size, source.at)
	case types.String:
		if text, ok := constantOf[capture.String](source.value); ok && len(text) != ipv4Size && len(text) != ipv6Size {
			fail(source.at, `an address can be compared with its text: ip(x) == "10.0.0.1"`, "ip takes 4 or 16 bytes, not %d", len(text))
		}
		length := call.node(term{call.stringLength(source, call.role(0), at), at})
		isSix := call.test(OpEqual, at, length, intNode(ipv6Size))
		wanted := call.word(OpSelect, at, isSix, intNode(ipv6Size), intNode(ipv4Size))
		call.faultIf(term{call.test(OpEqual, at, length, wanted), at}, false, "an IP address was neither 4 nor 16 bytes")
	default:
		return call.apply(OpAddress4, types.Type{Kind: types.Address, Cap: ipv4Size}, at, call.intArg(0))
	}
	return call.apply(OpConvert, types.Type{Kind: types.Address, Cap: min(size, ipv6Size)}, at, call.node(source))
}

func (call *builtinCall) argv() value {
	if call.optional(0).value == (known{}) {
		return call.apply(OpCommandLine, types.Text(call.size(1)).OrNil(), call.at)
	}
	return call.read(OpArgv, call.size(1))
}

// asSymbol implements ksym and usym. Op turns the address into the form of a stack's frame.
func asSymbol(op Op) implementation {
	return one(func(call *builtinCall) value {
		address, _ := call.address(call.arg(0), call.role(0))
		return call.apply(op, types.Type{Kind: types.Symbol}, call.at, address)
	})
}

// swapBytes implements ntohs and ntohl.
func swapBytes(size int) implementation {
	return one(func(call *builtinCall) value { return call.swap(call.intArg(0), size) })
}
