package dispatch

import (
	"fmt"
	"slices"

	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// iterators returns a program for each probe of a chain, since host code runs the probes one by one.
func (b *builder) iterators(c *chain) (programs []Program) {
	for _, s := range c.steps {
		if files := c.sites[0].Owners; files != nil && b.owners[s.probe] == nil {
			programs = append(programs, b.findOwners(s.probe, files))
		}
		programs = append(programs, b.iterator(s, c.sites[0]))
	}
	return programs
}

// newIterator starts a program that has the task or socket of its context in subject.
func (b *builder) newIterator(probe int) (p *program, subject *ssa.Value) {
	p = b.newProgram(target.Iter)
	p.Probe, p.At = probe, b.probes[probe].At
	subject = p.ContextWord(target.IterObject)
	p.JumpIf(p.Binary(ssa.OpOr, p.Not(subject), p.Not(p.iteration())), p.end)
	return p, subject
}

func (p *program) iteration() *ssa.Value {
	return p.Load(p.Global(p.Control(), object.ControlIteration), 0, types.WordSize)
}

func (p *program) finishIterator(probe int, site *target.Site) Program {
	done := p.finish([]object.Point{{Site: site}})
	done.Probe = probe
	return done
}

func (b *builder) iterator(s step, site *target.Site) Program {
	p, subject := b.newIterator(s.probe)
	if site.Owners != nil {
		subject = p.ownerOf(subject, site.Func == "tcp")
	}
	p.IdentifyAs(subject)
	if p.isScoped(s) {
		p.JumpIf(p.Not(p.TaskInScope(subject)), p.end)
	}
	if sema.Contains(s.nodes(), func(n *sema.Node) bool { return n.Op == sema.OpEmit }) {
		// The result 1 makes the kernel stop, and offer the same object again at gtr's next read.
		mayWait := p.Not(p.Load(p.Global(p.Control(), object.ControlNoWait), 0, types.WordSize))
		p.If(p.Binary(ssa.OpAnd, mayWait, p.RingIsHalfFull()), func() { p.Return(1) })
	}
	p.claimScratch()
	p.Site = func() *ssa.Value { return p.Const(int64(p.SiteID(site))) }
	p.runProbe(s, site, p.NewBlock())
	p.Release()
	return p.finishIterator(s.probe, site)
}

// The offsets of the words that say who has a socket. The kernel may free the task and use its
// memory again before the socket's turn comes, and the thread's id reveals that.
const (
	ownerTask = iota * types.WordSize
	ownerID
	ownerIteration
	ownerSize
)

const maxOwnedSockets = 1 << 20

// findOwners returns the program that notes, for each struct socket, the first task that has it
// open. A task in scope takes the place of one that is not.
func (b *builder) findOwners(probe int, files *target.Site) Program {
	owners := b.AddMap(&object.Map{
		Name: "owners", Role: object.Private, Type: object.Hash, OnDemand: true,
		KeySize: types.WordSize, ValueSize: ownerSize, MaxEntries: maxOwnedSockets,
	})
	b.owners[probe] = owners
	p, task := b.newIterator(probe)
	args := files.Args()
	file := p.ContextWord(args[slices.IndexFunc(args, func(arg target.Arg) bool { return arg.Name == "file" })].Loc.Offset)
	const fileType, isSocket = 0o170000, 0o140000
	mode := p.Field(p.Field(file, "file", "f_inode"), "inode", "i_mode")
	p.JumpIf(p.Immediate(ssa.OpNe, p.Immediate(ssa.OpAnd, mode, fileType), isSocket), p.end)

	socket := p.Field(file, "file", "private_data")
	earlier := p.notedOwner(socket)
	p.If(earlier, func() { p.JumpIf(p.Binary(ssa.OpOr, p.TaskInScope(earlier), p.Not(p.TaskInScope(task))), p.end) })
	owner := p.Spill(task, p.Field(task, "task_struct", "pid"), p.iteration())
	p.If(p.Update(p.Map(owners), p.Spill(socket), owner, lower.UpdateAny), func() {
		p.Count(object.Counter{
			Cause: object.MapUpdates, At: p.At,
			What: fmt.Sprintf("the process that has a socket could not be noted; there is room for %d sockets", maxOwnedSockets),
		})
	})
	return p.finishIterator(probe, files)
}

// notedOwner returns the task that findOwners has noted for a struct socket in this iteration, or 0.
func (p *program) notedOwner(socket *ssa.Value) *ssa.Value {
	done := p.NewScalarBlock(1)
	owner := p.Lookup(p.Map(p.batch.owners[p.Probe]), p.Spill(socket), done, p.Const(0))
	word := func(offset int) *ssa.Value { return p.Load(owner, offset, types.WordSize) }
	task := word(ownerTask)
	isCurrent := p.Binary(ssa.OpAnd,
		p.Binary(ssa.OpEq, word(ownerIteration), p.iteration()), p.Binary(ssa.OpEq, word(ownerID), p.Field(task, "task_struct", "pid")))
	p.Start(done, p.Keep(isCurrent, task))
	return done.Params[0]
}

// ownerOf returns the task that has a struct sock open, or 0. TCP's iterator also gives sockets in
// two states in which they are a smaller struct, and belong to no task.
func (p *program) ownerOf(sock *ssa.Value, isTCP bool) *ssa.Value {
	const timeWait, newSynReceived = 6, 12
	socket := p.Field(sock, "sock", "sk_socket")
	if isTCP {
		state := p.Field(sock, "sock_common", "skc_state")
		socket = p.Keep(p.Binary(ssa.OpAnd, p.Immediate(ssa.OpNe, state, timeWait), p.Immediate(ssa.OpNe, state, newSynReceived)), socket)
	}
	return p.notedOwner(socket)
}
