package lower

import (
	"gtr/compiler/internal/ssa"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

const (
	longestPath = 4096 // PATH_MAX
	longestName = 255  // NAME_MAX
)

// path walks from a dentry up to the root of its mount namespace. With no mount, it stops at the
// root of the dentry's file system. It writes the names backward from the end of a slot, so the
// length so far is also the distance from that end.
func (p *Program) path(t types.Type, dentry, mount *ssa.Value) value {
	all := p.buffer(types.Text(longestPath), p.NewSlot(longestPath), nil, nil)
	g, at := stringBuilder{p, p.Spill(p.Const(0))}, p.Spill(dentry, mount)
	p.Loop(p.Const(longestPath), func(*ssa.Value) { g.stepUp(at, all.data) })
	p.If(p.Not(g.length()), func() { g.nameRoot(dentry, all.data) })

	length := p.notNegative(g.length())
	cut := p.Binary(ssa.OpLt, p.Const(int64(t.Cap)), length)
	v := p.slice(t, all, p.Binary(ssa.OpSub, p.Const(longestPath), length), p.Min(length, p.Const(int64(t.Cap))), cut)
	v = p.presentIf(p.Immediate(ssa.OpNe, length, 0), v)
	p.countLost(v, dentry)
	return v
}

func (g stringBuilder) field(object *ssa.Value, typ string, path ...string) *ssa.Value {
	offset, size := g.layout(typ, path...)
	return g.peek(ssa.KernelSpace, object, offset, size)
}

// stepUp moves one level up from the dentry and the mount in the slot at, and prepends the dentry's
// name to names.
func (g stringBuilder) stepUp(at, names *ssa.Value) {
	dentry, mount := g.Load(at, 0, types.WordSize), g.Load(at, types.WordSize, types.WordSize)
	g.If(g.Binary(ssa.OpEq, dentry, g.Field(mount, "vfsmount", "mnt_root")), func() {
		inner, _ := g.layout("mount", "mnt")
		whole := g.Immediate(ssa.OpSub, mount, inner)
		parent := g.field(whole, "mount", "mnt_parent")
		g.stopIf(g.Binary(ssa.OpEq, parent, whole))
		g.Store(at, 0, types.WordSize, g.field(whole, "mount", "mnt_mountpoint"))
		g.Store(at, types.WordSize, types.WordSize, g.Immediate(ssa.OpAdd, parent, inner))
		g.Return(0)
	})
	parent := g.field(dentry, "dentry", "d_parent")
	g.stopIf(g.Binary(ssa.OpEq, parent, dentry))
	g.Store(at, 0, types.WordSize, parent)

	size := g.field(dentry, "dentry", "d_name", "len")
	length := g.Binary(ssa.OpAdd, g.length(), g.Immediate(ssa.OpAdd, size, 1))
	g.failIf(g.Binary(ssa.OpOr, g.Binary(ssa.OpLt, g.Const(longestPath), length), g.Binary(ssa.OpLt, g.Const(longestName), size)))
	name := g.field(dentry, "dentry", "d_name", "name")
	start := g.Binary(ssa.OpSub, g.Const(longestPath), length)
	g.Store(g.Index(names, start, longestPath), 0, 1, g.Const('/'))
	g.failIf(g.sign(g.Read(ssa.KernelSpace, g.Index(names, g.Immediate(ssa.OpAdd, start, 1), longestPath), g.Bound(size, longestName), name)))
	g.setLength(length)
}

// nameRoot handles a file whose path has no components. The root gets "/". A socket, a pipe or the
// like gets its dentry's name, or if that is empty the name of its file system. The dentries of
// pidfds and namespaces are all named "/", so those get "[pidfd]" and the kind of namespace.
func (g stringBuilder) nameRoot(dentry, names *ssa.Value) {
	const longest = 64
	system := g.Field(g.Field(g.Field(dentry, "dentry", "d_sb"), "super_block", "s_type"), "file_system_type", "name")
	name := g.Select(g.Not(g.Field(dentry, "dentry", "d_name", "len")), system, g.Field(dentry, "dentry", "d_name", "name"))
	slash := g.Address(g.Global(g.pooledText("/")))
	name = g.Select(g.Binary(ssa.OpEq, g.Field(dentry, "dentry", "d_parent"), dentry), name, slash)
	magic := g.Field(g.Field(dentry, "dentry", "d_sb"), "super_block", "s_magic")
	named := g.NewScalarBlock(1)
	g.JumpIf(g.Immediate(ssa.OpEq, magic, target.PidfdMagic), named, g.Address(g.Global(g.pooledText(target.PidfdName))))
	g.If(g.Immediate(ssa.OpEq, magic, target.NamespaceMagic), func() {
		namespace := g.Field(g.Field(dentry, "dentry", "d_inode"), "inode", "i_private")
		g.Jump(named, g.Field(g.Field(namespace, "ns_common", "ops"), "proc_ns_operations", "name"))
	})
	g.Start(named, name)
	v := g.readChars(types.Text(longest), ssa.KernelSpace, named.Params[0])
	g.Read(ssa.KernelSpace, g.Index(names, g.Binary(ssa.OpSub, g.Const(longestPath), v.word), longestPath), g.Bound(v.word, longest), v.data)
	g.setLength(v.word)
}
