package dispatch

import (
	"encoding/binary"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// FollowCgroups returns the programs that give each new cgroup its first entry in the Cgroups map,
// and write the CgroupReports. The kernel fires the tracepoints of cgroups with interrupts off, so it
// never skips those programs.
func FollowCgroups(unit *lower.Unit) []Program {
	onVersion2 := func(tracepoint string, body func(p *lower.Program, cgroup *ssa.Value)) Program {
		return onRawTracepoint(unit, tracepoint, func(p *lower.Program) {
			cgroup := p.ContextWord(0)
			p.If(p.Not(p.Field(p.Field(cgroup, "cgroup", "root"), "cgroup_root", "hierarchy_id")), func() { body(p, cgroup) })
		})
	}
	started := onRawTracepoint(unit, exec, reportStart)
	started.Redundant = true
	return []Program{
		onVersion2("cgroup_mkdir", enterCgroup),
		onVersion2("cgroup_rmdir", func(p *lower.Program, cgroup *ssa.Value) {
			sendReport(p, p.Spill(p.Const(object.CgroupRemoved), p.IDOfCgroup(cgroup)), object.CgroupReportParent)
		}),
		started,
	}
}

func sendReport(p *lower.Program, report *ssa.Value, size int) {
	const forceWakeUp = 2
	p.If(p.Call(asm.FnRingbufOutput, p.Map(p.CgroupReports()), report, p.Const(int64(size)), p.Const(forceWakeUp)), func() {
		p.Count(object.Counter{Cause: object.Skipped, What: "cgroups came and went faster than gtr could name them"})
	})
}

func enterCgroup(p *lower.Program, cgroup *ssa.Value) {
	// A cgroup starts with its own state, so a pointer to that is one to the cgroup.
	id, parent := p.IDOfCgroup(cgroup), p.IDOfCgroup(p.Field(cgroup, "cgroup", "self", "parent"))
	p.Claim(p.CounterAddress(object.Counter{Cause: object.Skipped, What: "there was no scratch memory to name a new cgroup"}))
	report := p.Zeroed(object.CgroupReportSize)
	p.Store(report, object.CgroupReportKind, types.WordSize, p.Const(object.CgroupMade))
	p.Store(report, object.CgroupReportID, types.WordSize, id)
	p.Store(report, object.CgroupReportParent, types.WordSize, parent)
	p.Store(report, object.CgroupReportPID, types.WordSize, p.PID())
	name := p.Offset(report, object.CgroupReportName)
	size := p.ReadString(ssa.KernelSpace, name, p.Const(maxName+1), p.Field(p.Field(cgroup, "cgroup", "kn"), "kernfs_node", "name"))
	length := p.Max(p.Immediate(ssa.OpSub, size, 1), p.Const(0))

	ofParent := func(offset int) *ssa.Value { return p.CgroupWord(parent, offset, p.Const(0)) }
	container := ofParent(object.CgroupContainer)
	inContainer := p.Binary(ssa.OpAnd, ofParent(object.CgroupSettled), p.Immediate(ssa.OpNe, container, 0))
	scope := p.Const(0)
	if selection := p.Selection; selection != nil {
		const idLength = 64
		inherited := p.Binary(ssa.OpOr, ofParent(object.CgroupScope), p.CgroupWord(nameKey(p, name, length), object.CgroupScope, p.Const(0)))
		selected := p.Binary(ssa.OpOr, p.Immediate(ssa.OpAnd, inherited, object.Selected), matchesAny(p, selection.Units, name, length))
		likely := p.Binary(ssa.OpAnd, p.Immediate(ssa.OpULt, length, idLength), matchesAny(p, selection.Containers, name, length))
		likely = p.Binary(ssa.OpAnd, likely, p.Not(inContainer))
		scope = p.Select(selected, p.Const(object.Selected), p.Keep(likely, p.Const(object.SelectedIfNested)))
	}
	// The host may have seen the cgroup's folder already, and its entry then stays.
	p.Update(p.Map(p.Cgroups()), p.Spill(id), p.Spill(p.Select(inContainer, container, id), scope, inContainer), lower.UpdateNew)
	sendReport(p, report, object.CgroupReportSize)
	p.Release()
}

// maxName is the length of the longest name of a cgroup.
const maxName = object.CgroupReportSize - object.CgroupReportName - 1

// nameKey computes object.CgroupNameKey.
func nameKey(p *lower.Program, name, length *ssa.Value) *ssa.Value {
	hash := p.Spill(p.Const(0))
	p.Loop(length, func(i *ssa.Value) {
		mixed := p.Binary(ssa.OpXor, p.Load(hash, 0, types.WordSize), p.Load(p.Index(name, i, maxName), 0, 1))
		p.Store(hash, 0, types.WordSize, p.Immediate(ssa.OpMul, mixed, object.CgroupNameFactor))
	})
	return p.Immediate(ssa.OpOr, p.Load(hash, 0, types.WordSize), -1<<63)
}

// matchesAny returns 1 if a name matches one of some patterns. It keeps a word in which bit n says
// that the name so far matches the first n characters of the pattern, not counting stars. A pattern
// that is too long for that is left to the host.
func matchesAny(p *lower.Program, patterns []string, name, length *ssa.Value) *ssa.Value {
	const values, mostCharacters = 256, 63
	found := p.Const(0)
	for _, pattern := range patterns {
		// accepts has, for each value of a byte, the bits that it can lead to. A star keeps its bit set.
		var accepts [values]uint64
		stars, characters := uint64(0), 0
		for _, c := range []byte(pattern) {
			if c == '*' {
				stars |= 1 << characters
				continue
			}
			characters++
			for value := range accepts {
				if c == '?' || int(c) == value {
					accepts[value] |= 1 << characters
				}
			}
		}
		if characters > mostCharacters {
			continue
		}
		data, _ := binary.Append(nil, binary.LittleEndian, accepts) // An array of words always has a size.
		table, state := p.Constants("pattern", data, types.WordSize), p.Spill(p.Const(1))
		p.Loop(length, func(i *ssa.Value) {
			accepted := p.Load(p.IndexWords(p.Global(table, 0), p.Load(p.Index(name, i, maxName), 0, 1), values-1), 0, types.WordSize)
			before := p.Load(state, 0, types.WordSize)
			advanced := p.Binary(ssa.OpAnd, p.Immediate(ssa.OpShl, before, 1), accepted)
			p.Store(state, 0, types.WordSize, p.Binary(ssa.OpOr, advanced, p.Immediate(ssa.OpAnd, before, int64(stars))))
		})
		found = p.Binary(ssa.OpOr, found, p.Immediate(ssa.OpAnd, p.Immediate(ssa.OpShr, p.Load(state, 0, types.WordSize), int64(characters)), 1))
	}
	return found
}

// reportStart runs at each exec. A runtime may run its own program again inside the cgroup, so only
// an exec in a mount namespace other than the parent's counts as the start of a container.
func reportStart(p *lower.Program) {
	done, id := p.NewBlock(), p.Query(asm.FnGetCurrentCgroupId)
	p.JumpIf(p.CgroupWord(id, object.CgroupSettled, p.Const(1)), done)
	mounts := func(task *ssa.Value) *ssa.Value {
		return p.Field(p.Field(task, "task_struct", "nsproxy"), "nsproxy", "mnt_ns")
	}
	p.JumpIf(p.Binary(ssa.OpEq, mounts(p.Task()), mounts(p.Field(p.Task(), "task_struct", "real_parent"))), done)
	if p.Selection != nil {
		p.JumpIf(p.InScope(), done)
	}
	sendReport(p, p.Spill(p.Const(object.CgroupStarted), id), object.CgroupReportParent)
	p.Start(done)
}
