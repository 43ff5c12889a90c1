package support

import (
	"encoding/binary"
	"slices"

	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// mostNodes is how much code one dispatch takes before another is started. It
// keeps a program well within the reach of BPF's jumps.
const mostNodes = 2400

// dispatchers builds the programs for sys_enter, or for sys_exit.
func (b *builder) dispatchers(chains []*chain) (programs []Program) {
	// One program takes all the calls that return under another number.
	renamed := func(c *chain) bool { return returnsRenamed(c.sites[0]) }
	group := slices.DeleteFunc(slices.Clone(chains), func(c *chain) bool { return !renamed(c) })
	size := 0
	for _, c := range group {
		size += c.size()
	}
	for _, c := range slices.DeleteFunc(chains, renamed) {
		if len(group) > 0 && size+c.size() > mostNodes {
			programs, group, size = append(programs, b.dispatcher(group)), nil, 0
		}
		group, size = append(group, c), size+c.size()
	}
	if len(group) > 0 {
		programs = append(programs, b.dispatcher(group))
	}
	return programs
}

// size guesses how much code a chain makes, in nodes.
func (c *chain) size() (nodes int) {
	const perStep, perPairing, perCostly, perWalk = 8, 8, 16, 200
	count := func(n *sema.Node) {
		switch nodes++; {
		case n.Op == sema.OpUserStack || n.Op == sema.OpFrame || n.Op == sema.OpPath || n.Op == sema.OpDecimal:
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

// A dispatch finds a system call's chain and site by its number. Every call on
// the machine pays for it, so the cheapest test that turns one away comes first.
type dispatch struct {
	*program
	chains []*chain
}

func (b *builder) dispatcher(chains []*chain) Program {
	d := dispatch{b.newProgram(target.Syscall), chains}
	d.Syscall = chains[0].sites[0].Call
	var route *ssa.Value
	if chains[0].sites[0].Entry == nil {
		route = d.route(d.ContextWord(target.SyscallNumberOffset))
		d.leaveIfCompat()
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

func (d dispatch) runCase(c *chain, route *ssa.Value) {
	first := c.sites[0]
	if first.Entry != nil && first.Call.Kind == target.Forks {
		// The child returns too, from a call that it never made.
		d.JumpIf(d.Not(d.ContextWord(first.Call.ResultOffset())), d.end)
	}
	d.runChain(c, func() *ssa.Value {
		if len(c.sites) == 1 {
			return d.Const(int64(d.SiteID(first)))
		}
		return d.Immediate(ssa.OpSub, d.Extend(route, routeChainShift, false), 1)
	})
}

// A route is a chain's index above a site's id plus 1. It is 0 for no site.
const routeChainShift = 32

func (d dispatch) routeTo(chain int, site *target.Site) int64 {
	return int64(chain)<<routeChainShift | int64(d.SiteID(site)+1)
}

// route ends the program unless it has a site for a number.
func (d dispatch) route(number *ssa.Value) *ssa.Value {
	const mostCompared = 4
	var numbers, routes []int64
	for i, c := range d.chains {
		for _, site := range c.sites {
			if site.Entry == nil || !returnsRenamed(site) {
				numbers, routes = append(numbers, int64(site.Call.Number)), append(routes, d.routeTo(i, site))
			}
		}
	}
	if len(numbers) <= mostCompared {
		found := d.NewScalarBlock(1)
		for i, n := range numbers {
			d.JumpIf(d.Immediate(ssa.OpEq, number, n), found, d.Const(routes[i]))
		}
		d.Jump(d.end)
		d.Start(found)
		return found.Params[0]
	}
	last := slices.Max(numbers)
	table := make([]byte, (last+1)*types.WordSize)
	for i, n := range numbers {
		binary.LittleEndian.PutUint64(table[n*types.WordSize:], uint64(routes[i]))
	}
	d.JumpIf(d.Binary(ssa.OpULt, d.Const(last), number), d.end)
	route := d.Load(d.IndexWords(d.Global(d.Constants("syscalls", table, types.WordSize), 0), number, int(last)), 0, types.WordSize)
	d.JumpIf(d.Not(route), d.end)
	return route
}

// leaveIfCompat ends the program in a 32-bit call, whose numbers are other calls'.
func (d dispatch) leaveIfCompat() {
	arch := d.Kernel.Arch
	d.JumpIf(d.Immediate(ssa.OpAnd, d.OwnInteger("thread_info", arch.CompatField), arch.CompatMask), d.end)
}

func (d dispatch) routeReturn() *ssa.Value {
	const low = 32
	number, routed := d.SyscallRegister(d.Kernel.Arch.SyscallNumber, low/8), d.NewScalarBlock(1)
	if returnsRenamed(d.chains[0].sites[0]) {
		d.routeRenamed(number, routed)
	}
	route := d.route(number)
	d.leaveIfCompat()
	d.Start(routed, route)
	return routed.Params[0]
}

// routeRenamed goes to routed if the call's entry announced it. A command's first
// exec was not announced, and so is not seen to return.
func (d dispatch) routeRenamed(number *ssa.Value, routed *ssa.Block) {
	const afterSigreturn = 1<<32 - 1
	arch, candidate, ordinary := d.Kernel.Arch, d.NewBlock(), d.NewBlock()
	for _, n := range append([]int{afterSigreturn}, arch.ExecNumbers...) {
		d.JumpIf(d.Immediate(ssa.OpEq, number, int64(n)), candidate)
	}
	d.Jump(ordinary)
	d.Start(candidate)
	calls, key := d.Map(d.batch.renamedCalls()), d.Spill(d.Task())
	entry := d.Load(d.Lookup(calls, key, ordinary), 0, types.WordSize)
	d.Delete(calls, key)
	for i, c := range d.chains {
		for _, site := range c.sites {
			if returnsRenamed(site) {
				d.JumpIf(d.Immediate(ssa.OpEq, entry, int64(d.SiteID(site.Entry))), routed, d.Const(d.routeTo(i, site)))
			}
		}
	}
	d.Start(ordinary)
}

func (b *builder) renamedCalls() *object.Map {
	const mostAtOnce = 4096
	if b.renamed == nil {
		b.renamed = b.AddMap(b.Hash("execs", object.Hash, types.WordSize, types.WordSize, mostAtOnce))
		b.renamed.Role = object.Private
	}
	return b.renamed
}

// announce notes which call the current task is in.
func (p *program) announce(site *ssa.Value) {
	status := p.Update(p.Map(p.batch.renamedCalls()), p.Spill(p.Task()), p.Spill(site), lower.UpdateAny)
	p.If(status, func() {
		p.Count(object.Counter{Cause: object.Skipped, What: "too many execs were under way at once to see each return"})
	})
}
