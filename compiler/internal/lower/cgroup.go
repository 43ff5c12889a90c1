package lower

import (
	"gtr/compiler/capture"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// maxCgroups is the number of cgroups that may exist at once.
const maxCgroups = 1 << 16

// Cgroups returns the Cgroups map.
func (u *Unit) Cgroups() *object.Map {
	return u.mapFor(mapKey{role: object.Cgroups}, func() *object.Map {
		return u.Hash("cgroups", object.Hash, types.WordSize, object.CgroupEntrySize, maxCgroups)
	})
}

// CgroupReports returns the CgroupReports map.
func (u *Unit) CgroupReports() *object.Map {
	return u.mapFor(mapKey{role: object.CgroupReports}, func() *object.Map {
		return &object.Map{Name: "cgroup_news", Type: object.RingBuffer, MaxEntries: 1 << 20}
	})
}

// IDOfCgroup returns the id of a struct cgroup, or 0 for NULL.
func (p *Program) IDOfCgroup(cgroup *ssa.Value) *ssa.Value {
	return p.Field(p.Field(cgroup, "cgroup", "kn"), "kernfs_node", "id")
}

// CgroupOf returns a task's struct cgroup.
func (p *Program) CgroupOf(task *ssa.Value) *ssa.Value {
	return p.Field(p.Field(task, "task_struct", "cgroups"), "css_set", "dfl_cgrp")
}

// CgroupWord returns a word of a cgroup's entry, or absent if it has no entry.
func (p *Program) CgroupWord(id *ssa.Value, offset int, absent *ssa.Value) *ssa.Value {
	done := p.NewScalarBlock(1)
	entry := p.Lookup(p.Map(p.Cgroups()), p.Spill(id), done, absent)
	p.Start(done, p.Load(entry, offset, types.WordSize))
	return done.Params[0]
}

// isSelected returns 1 if a task, whose cgroup has an id, is in the Selection.
func (p *Program) isSelected(id *ssa.Value, task func() *ssa.Value) *ssa.Value {
	scope := p.CgroupWord(id, object.CgroupScope, p.Const(0))
	selected := p.Immediate(ssa.OpEq, scope, object.Selected)
	if len(p.Selection.Containers) == 0 {
		return selected
	}
	done := p.NewScalarBlock(1)
	p.JumpIf(p.Immediate(ssa.OpNe, scope, object.SelectedIfNested), done, selected)
	p.Start(done, p.Immediate(ssa.OpNe, p.Field(p.Field(task(), "task_struct", "thread_pid"), "pid", "level"), 0))
	return done.Params[0]
}

func (p *Program) containerOf(cgroupID *ssa.Value) *ssa.Value {
	return p.CgroupWord(cgroupID, object.CgroupContainer, cgroupID)
}

func (f *function) cgroupOp(n *sema.Node) value {
	switch {
	case n.Op == sema.OpCgroupPath:
		f.Cgroups() // The host follows cgroups for an object that has this map.
		return f.wordValue(n.Type, f.word(n, 0))
	case n.Op == sema.OpCharged:
		return f.charged()
	case n.Int == 1:
		return f.wordValue(n.Type, f.containerOf(f.IDOfCgroup(f.word(n, 0))))
	case len(n.Args) > 0:
		return f.wordValue(n.Type, f.containerOf(f.taskID(sema.OpCgroup, f.word(n, 0))))
	}
	return f.wordValue(n.Type, f.containerOf(f.currentID(sema.OpCgroup)))
}

// notCharged is in a function's charge until it calls charge_to.
const notCharged = -1

// charged returns the container to which --by-container credits what the function does now.
func (f *function) charged() value {
	done := f.NewScalarBlock(1)
	if f.charge != nil {
		given := f.charge.get()
		f.JumpIf(f.Immediate(ssa.OpNe, given, notCharged), done, given)
	}
	f.Start(done, f.containerOf(f.currentID(sema.OpCgroup)))
	return f.wordValue(types.Type{Kind: types.Container}, done.Params[0])
}

// splitByContainer gives an aggregation the shape that it has under --by-container.
func (u *Unit) splitByContainer(state *capture.State) {
	split := *u.shapes[state]
	u.writtenKeys[state] = split.Key
	split.Key, _ = object.KeyByContainer(split.Key)
	u.shapes[state] = &split
}

// aggregationKey returns the key under which an OpAggregate adds.
func (f *function) aggregationKey(n *sema.Node) value {
	written, isSplit := f.writtenKeys[n.State]
	t, form := object.KeyByContainer(written)
	if !isSplit || form == object.KeyAsWritten {
		return f.arg(n, 0)
	}
	key := f.blank(t, types.TagPayload)
	if key.fields[0] = f.charged(); form == object.KeyWrapped {
		key.fields[1] = f.as(written, f.arg(n, 0))
	} else if !written.IsEmpty() {
		copy(key.fields[1:], f.as(written, f.arg(n, 0)).fields)
	}
	return key
}
