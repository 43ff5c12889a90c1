package dispatch

import (
	"slices"

	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// maxNodes is how much code one dispatcher takes before another is started. It keeps each program
// well within the range of BPF's jumps.
const maxNodes = 2400

// dispatchers builds the programs for sys_enter, or for sys_exit.
func (b *builder) dispatchers(chains []*chain) (programs []Program) {
	// One program takes all the calls that return under another number.
	renamed := func(c *chain) bool { return losesNumber(c.sites[0]) }
	group := slices.DeleteFunc(slices.Clone(chains), func(c *chain) bool { return !renamed(c) })
	size := 0
	for _, c := range group {
		size += c.size()
	}
	for _, c := range slices.DeleteFunc(chains, renamed) {
		if len(group) > 0 && size+c.size() > maxNodes {
			programs, group, size = append(programs, b.dispatcher(group)), nil, 0
		}
		group, size = append(group, c), size+c.size()
	}
	if len(group) > 0 {
		programs = append(programs, b.dispatcher(group))
	}
	return programs
}

// size estimates how much code a chain makes, in nodes.
func (c *chain) size() (nodes int) {
	const perStep, perPairing, perCostly, perWalk = 8, 8, 16, 200
	count := func(n *sema.Node) {
		switch nodes++; {
		case n.Op == sema.OpUserStack || n.Op == sema.OpFrame || n.Op == sema.OpPath || n.Op == sema.OpDecimal || n.Op == sema.OpSnapshot:
			nodes += perWalk
		case n.Type.Kind.IsBuffer() || n.State != nil || n.Record != nil:
			nodes += perCostly
		}
	}
	for _, s := range c.steps {
		if nodes += perStep; s.role != firing {
			nodes += perPairing
		}
		sema.Walk(s.nodes(), count)
	}
	return nodes
}

// A dispatch is a program that finds a system call's chain and site by the call's number. It runs
// for every system call on the machine, so the cheapest test that rejects a call comes first.
type dispatch struct {
	*program
	chains []*chain
}

func (b *builder) dispatcher(chains []*chain) Program {
	d := dispatch{b.newProgram(chains[0].sites[0].Hook), chains}
	d.Syscall = chains[0].sites[0].Call
	d.leaveIfUntraceable()
	var route *ssa.Value
	if chains[0].sites[0].Entry == nil {
		route = d.route(d.Extend(d.ContextWord(d.Syscall.Via.NumberOffset), 32, false))
	} else {
		route = d.routeReturn()
	}
	d.Identify()
	d.leaveOutsideScope(chains...)
	cases := make([]func(), len(chains))
	for i, c := range chains {
		cases[i] = func() { d.runCase(c, route) }
	}
	d.Switch(d.Immediate(ssa.OpShr, route, routeChainShift), cases)
	return d.finish(b.points(chains...))
}

// leaveIfUntraceable ends the program in a system call of a 32-bit program, on architectures where
// gtr has no table of those. The batch's first dispatcher counts such calls as skipped.
func (d dispatch) leaveIfUntraceable() {
	if d.Kernel.Arch.CompatSyscallArgs != nil {
		return
	}
	d.If(d.InCompatCall(), func() {
		if !d.batch.countsCompat {
			d.batch.countsCompat = true
			d.Identify()
			d.leaveOutsideScope(d.chains...)
			d.Count(object.Counter{
				Cause: object.Skipped, What: "gtr cannot trace the system calls of 32-bit programs on " + d.Kernel.Arch.Name,
				Remedy: "tracepoint:raw_syscalls:sys_enter shows them by number",
			})
		}
		d.Jump(d.end)
	})
}

func (d dispatch) runCase(c *chain, route *ssa.Value) {
	first := c.sites[0]
	d.Syscall = first.Call
	if first.Entry != nil && first.Call.Kind == target.Forks {
		// The child returns too, from a call that it never made.
		d.JumpIf(d.Not(d.ContextWord(first.Call.Via.ResultOffset)), d.end)
	}
	d.runChain(c, func() *ssa.Value {
		if len(c.sites) == 1 {
			return d.Const(int64(d.SiteID(first)))
		}
		return d.Immediate(ssa.OpSub, d.Extend(route, routeChainShift, false), 1)
	})
}

func (d dispatch) routeReturn() *ssa.Value {
	const low = 32
	number, routed := d.SyscallRegister(d.Kernel.Arch.SyscallNumber, low/8), d.NewScalarBlock(1)
	if losesNumber(d.chains[0].sites[0]) {
		d.routeSaved(number, routed)
	}
	d.Start(routed, d.route(number))
	return routed.Params[0]
}

// routeSaved handles the return of an exec or a sigreturn, which has lost its number. It jumps to
// routed if the entry saved which call it was.
func (d dispatch) routeSaved(number *ssa.Value, routed *ssa.Block) {
	arch, candidate, unsaved, ordinary := d.Kernel.Arch, d.NewBlock(), d.NewBlock(), d.NewBlock()
	for _, n := range append([]int{afterSigreturn}, arch.ExecNumbers...) {
		d.JumpIf(d.Immediate(ssa.OpEq, number, int64(n)), candidate)
	}
	d.Jump(ordinary)
	d.Start(candidate)
	calls, key := d.Map(d.batch.savedSyscalls()), d.Spill(d.Task())
	entry := d.Load(d.Lookup(calls, key, unsaved), 0, types.WordSize)
	d.Delete(calls, key)
	for i, c := range d.chains {
		for _, site := range c.sites {
			if losesNumber(site) {
				d.JumpIf(d.Immediate(ssa.OpEq, entry, int64(d.SiteID(site.Entry))), routed, d.Const(d.routeTo(i, site)))
			}
		}
	}
	d.Start(unsaved)
	d.routeUnsavedExec(number, routed)
	d.Start(ordinary)
}

// routeUnsavedExec handles the return of an exec whose entry was not seen. If it failed, as when
// seccomp refused it, it is like any other call. If it succeeded, it may be the command's first
// exec, which starts outside the scope. Only a span that asks for unpaired returns gets that.
func (d dispatch) routeUnsavedExec(number *ssa.Value, routed *ssa.Block) {
	failed := d.Immediate(ssa.OpNe, d.ContextWord(d.Syscall.Via.ResultOffset), 0)
	for i, c := range d.chains {
		wanted := failed
		if !slices.ContainsFunc(c.steps, func(s step) bool { return !d.batch.probes[s.probe].Unpaired }) {
			wanted = d.Const(1)
		}
		for _, site := range c.sites {
			if site.Call.Kind != target.Execs {
				continue
			}
			own, compat := site.Call.Number, int64(0)
			if site.Call.Callers == target.Compat { // the arguments of an exec differ, so no site is for both
				own, compat = site.Call.CompatNumber, 1
			}
			is := d.Binary(ssa.OpAnd, d.Immediate(ssa.OpEq, number, int64(own)), d.Immediate(ssa.OpEq, d.InCompatCall(), compat))
			d.JumpIf(d.Binary(ssa.OpAnd, is, wanted), routed, d.Const(d.routeTo(i, site)))
		}
	}
}

func (b *builder) savedSyscalls() *object.Map {
	const maxAtOnce = 4096
	if b.syscalls == nil {
		b.syscalls = b.AddMap(b.Hash("execs", object.Hash, types.WordSize, types.WordSize, maxAtOnce))
		b.syscalls.Role = object.Private
	}
	return b.syscalls
}

// saveSyscall saves the site of the system call that the current task is entering.
func (p *program) saveSyscall(site *ssa.Value) {
	status := p.Update(p.Map(p.batch.savedSyscalls()), p.Spill(p.Task()), p.Spill(site), lower.UpdateAny)
	p.If(status, func() {
		p.Count(object.Counter{Cause: object.Skipped, What: "too many execs were under way at once to see each return"})
	})
}
