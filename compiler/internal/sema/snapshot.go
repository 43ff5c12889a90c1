package sema

import (
	"encoding/binary"

	"gtr/compiler/capture"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// captureSyscall implements syscall.capture. Its code is the same at every system call.
func (call *builtinCall) captureSyscall() value {
	site := call.site
	if site.consultSharedBySyscalls(); !site.Hook.IsSyscall() {
		site.failAtSite(call.at, "use a syscall: or sysret: site", "is not a system call, so there is none to capture")
	}
	most := call.constantInt(call.optional(0), call.role(0), target.SnapshotPieces, types.MaxString)
	options := target.ReadOptions{Returned: site.atReturn, Bytes: call.constantInt(call.optional(1), call.role(1), 0, types.MaxString)}
	paths := call.optionalOr(2, knownBool(false))
	wanted, isConstant := constantOf[capture.Bool](paths.value)
	if options.Paths = bool(wanted); !isConstant {
		fail(paths.at, "", "%s must be true or false, and a constant", call.role(2))
	}
	table, _ := binary.Append(nil, binary.LittleEndian, site.Call.Reads(call.kernel.Arch.ABI(), options)) // fails only for a type of no fixed size
	n := &Node{Op: OpSnapshot, Type: types.Text(most), At: call.at, Const: capture.String(table)}
	if options.Returned {
		n.Int = 1
	}
	if options.Paths {
		n.Size = 1
	}
	return call.add(n)
}
