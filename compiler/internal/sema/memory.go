package sema

import (
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/capture"
	"gtr/compiler/types"
)

// The lengths of argv() and path() unless told, and of IP addresses.
const (
	defaultLong = 1024
	ipv4Size    = 4
	ipv6Size    = 16
)

// memoryBuiltin is the builtins that read traced memory, or make sense of it.
func (c *checker) memoryBuiltin(call *builtinCall) value {
	switch call.name {
	case "str":
		return c.readString(call)
	case "buf":
		return c.readBuffer(call)
	case "argv":
		return c.read(OpArgv, call, call.limit(1, defaultLong, types.MaxString))
	case "path":
		return c.filePath(call)
	case "ip":
		return c.ipAddress(call)
	case "ksym":
		address, _ := c.address(call.arg(0), call.role(0))
		return c.apply(OpConvert, types.Type{Kind: types.Symbol}, call.at, address)
	case "usym":
		address, _ := c.address(call.arg(0), call.role(0))
		return c.apply(OpFrame, types.Type{Kind: types.Symbol}, call.at, address)
	case "ntohs":
		return call.swap(call.intArg(0), 2)
	case "ntohl":
		return call.swap(call.intArg(0), 4)
	}
	return nil
}

func (c *checker) read(op Op, call *builtinCall, most int, more ...*Node) *Node {
	address, space := c.address(call.arg(0), call.role(0))
	c.checkReadable(space, call.at)
	return c.add(&Node{Op: op, Type: types.Text(most).OrNil(), At: call.at, Args: append([]*Node{address}, more...), Space: space})
}

func (c *checker) readString(call *builtinCall) value {
	source := call.arg(0)
	if most := call.optional(1, known{}); c.runTimeType(most).Kind == types.Int && !isConstant(most) {
		c.fail(most.at, "for a length that is known at run time, use buf(p, len)", "%s must be a constant", call.role(1))
	}
	most := call.limit(1, DefaultString, types.MaxString)
	if c.runTimeType(source).Kind != types.String {
		return c.read(OpReadString, call, most)
	}
	// An array of chars is a string already, but may be longer than what was read of it.
	n, isNode := source.value.(*Node)
	switch {
	case len(call.args.terms) == 1:
		return source.value
	case isNode && (n.Op == OpReadString || n.Op == OpReadBuffer):
		return c.add(&Node{Op: n.Op, Type: types.Text(most).OrNil(), At: call.at, Args: n.Args, Space: n.Space})
	}
	return c.substring(source, term{knownInt(1), call.at}, term{knownInt(int64(most)), call.at}, call)
}

func isConstant(t term) bool {
	_, ok := t.value.(known)
	return ok
}

func (c *checker) readBuffer(call *builtinCall) value {
	length, fallback := call.intArg(1), int64(DefaultString)
	if n, ok := constantOf[capture.Int](call.arg(1).value); ok {
		fallback = min(max(int64(n), 1), types.MaxString)
	}
	most := call.limit(2, fallback, types.MaxString)
	if source := call.arg(0); c.runTimeType(source).Kind == types.String {
		wanted := c.word(OpMin, call.at, c.word(OpMax, call.at, length, intNode(0)), intNode(int64(most)))
		return c.substring(source, term{knownInt(1), call.at}, term{wanted, call.at}, call)
	}
	return c.read(OpReadBuffer, call, most, length)
}

// pointsTo reports whether t is a pointer to the struct with a name.
func pointsTo(t types.Type, name string) bool {
	return t.Kind == types.Pointer && btf.UnderlyingType(t.Target).TypeName() == name
}

// describeC is describe, with a pointer's C type.
func (c *checker) describeC(t term) string {
	if typ := c.runTimeType(t); typ.Kind == types.Pointer {
		return "a " + types.CName(&btf.Pointer{Target: typ.Target})
	}
	return c.describe(t)
}

func (c *checker) filePath(call *builtinCall) value {
	of, mount := call.arg(0), intNode(0)
	field := func(name string) term { return term{c.index(of, term{knownString(name), of.at}, of.at), of.at} }
	if pointsTo(c.runTimeType(of), "file") {
		of = field("f_path")
	}
	if pointsTo(c.runTimeType(of), "path") {
		mount, of = c.node(field("mnt")), field("dentry")
	}
	if !pointsTo(c.runTimeType(of), "dentry") {
		c.fail(of.at, "for a pointer to chars, use str(p)", "path takes a struct file *, a struct path or a struct dentry *, not %s", c.describeC(of))
	}
	return c.apply(OpPath, types.Text(call.limit(1, defaultLong, types.MaxString)).OrNil(), call.at, c.node(of), mount)
}

func (c *checker) ipAddress(call *builtinCall) value {
	source, at := call.arg(0), call.at
	t := c.runTimeType(source)
	size := t.Cap
	switch t.Kind {
	case types.Address:
		return source.value
	case types.Pointer:
		size, _ = btf.Sizeof(t.Target)
		if size != ipv4Size && size != ipv6Size {
			c.fail(source.at, "for bytes at an address, use ip(buf(p, 4)) or ip(buf(p, 16))", "%s is no IP address", c.describeC(source))
		}
		c.present(source, "read through")
		source.value = c.byteArray(c.pointee(source), types.Bytes, size, source.at)
	case types.String:
		if text, ok := constantOf[capture.String](source.value); ok && len(text) != ipv4Size && len(text) != ipv6Size {
			c.fail(source.at, `an address can be compared with its text: ip(x) == "10.0.0.1"`, "ip takes 4 or 16 bytes, not %d", len(text))
		}
		length := c.node(term{c.stringLength(source, call.role(0), at), at})
		isSix := c.test(OpEqual, at, length, intNode(ipv6Size))
		wanted := c.word(OpSelect, at, isSix, intNode(ipv6Size), intNode(ipv4Size))
		c.faultIf(term{c.test(OpEqual, at, length, wanted), at}, false, "an IP address was neither 4 nor 16 bytes")
	default:
		return c.apply(OpAddress4, types.Type{Kind: types.Address, Cap: ipv4Size}, at, call.intArg(0))
	}
	return c.apply(OpConvert, types.Type{Kind: types.Address, Cap: min(size, ipv6Size)}, at, c.node(source))
}
