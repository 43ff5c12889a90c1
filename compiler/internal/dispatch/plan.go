// Package dispatch builds whole programs around the probe functions. Its code finds out which site
// has fired, tests the scope and each probe's switch, and pairs calls with their returns. It also
// builds gtr's own programs, which track the scope and account for counters.
//
// Build first plans a chain of steps for each site, then merges the chains that can share a
// program, and then builds each program with package lower. It may import the stages before it
// (sema, ssa and lower), but not package bpf.
package dispatch

import (
	"fmt"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
)

// A Program is a program in the intermediate form, and where to attach it. The fields are those of
// object.Program.
type Program struct {
	*ssa.Program
	Points        []object.Point
	RawTracepoint string
	Paired        bool
	Redundant     bool
	Probe         int
	// Result is the value that the program returns on every path.
	Result int64
}

// A role is what a probe does at one site.
type role uint8

const (
	firing    role = iota // runs its function
	entering              // saves a call's entry
	returning             // finds the saved entry, and runs its function
	skipping              // counts a firing at a site for which its function does not compile
	missing               // counts a timer's firing that the kernel has dropped
)

// A step is what one probe does at one site.
type step struct {
	probe int
	role  role
	// everywhere says that the step runs outside the scope too.
	everywhere bool
	sema.Checked
}

// nodes returns the script's code that a step runs.
func (s step) nodes() []*sema.Node {
	switch {
	case s.role == skipping || s.role == missing:
	case s.role != entering:
		return s.Func.Nodes
	case s.Enter != nil:
		return s.Enter.Nodes
	}
	return nil
}

// A chain is all the steps at some sites, in the script's order. They run in one program because
// the kernel would run separate programs newest first.
type chain struct {
	steps []step
	sites []*target.Site
	// savesSyscall says that the system call returns under another number. The program at its entry
	// then saves which call it is, for the program at its return.
	savesSyscall bool
	// returns is the chain at the functions' returns, if this chain is at the entries of a kprobe
	// session.
	returns *chain
}

// isPaired reports whether the chain runs only for calls whose entries were saved.
func (c *chain) isPaired() bool {
	return !slices.ContainsFunc(c.steps, func(s step) bool { return s.role != returning })
}

type builder struct {
	*lower.Unit
	probes   []*capture.Probe
	calls    map[int]callStore // by probe
	timeline map[int]*object.Record
	// usesDuration has the spans that read ns at any of their sites.
	usesDuration map[int]bool
	syscalls     *object.Map
	costs        *object.Map
	// countsCompat says that some dispatcher already counts the 32-bit calls that cannot be traced.
	countsCompat bool
	loopMarks    *object.Map
	owners       map[int]*object.Map // by probe
}

// Build returns the programs for a batch of probes.
//
// With lateTimers, a timer firing that the kernel has dropped is run late where that is possible.
// Without it, the firing is counted as skipped, which takes far less code.
func Build(unit *lower.Unit, probes []*capture.Probe, checked *sema.Result, lateTimers bool) (programs []Program) {
	b := &builder{
		Unit: unit, probes: probes,
		calls: map[int]callStore{}, timeline: map[int]*object.Record{}, usesDuration: map[int]bool{}, owners: map[int]*object.Map{},
	}
	var entries, returns []*chain
	var userReturns []Program
	chains := mergeAlike(joinSessions(b.preferUretprobes(b.plan(checked))))
	for _, c := range chains {
		switch site := c.sites[0]; {
		case site.Hook.InUserCode() && site.Entry != nil:
			userReturns = append(userReturns, b.attached(c, nil))
		case site.Hook.Iterates():
			programs = append(programs, b.iterators(c)...)
		case site.Timer:
			programs = append(programs, b.timed(c, lateTimers)...)
		case c.returns != nil:
			programs = append(programs, b.session(c))
		case !site.Hook.IsSyscall():
			programs = append(programs, b.attached(c, nil))
		case site.Entry == nil:
			entries = append(entries, c)
		default:
			returns = append(returns, c)
		}
	}
	// The order matters for an empty function, whose entry is also its return instruction. The
	// program that was attached last runs first there, so the returns are attached before the
	// entries.
	programs = slices.Concat(b.followLoops(chains), userReturns, programs, b.dispatchers(entries), b.dispatchers(returns))
	if unit.UsesTraced && (unit.Scope == object.Cgroup || unit.Scope == object.WholeSystem) {
		programs = append(programs, followThreads(unit)...)
	}
	if len(unit.PerfCounters) > 0 {
		programs = append(programs, b.accountCounters())
	}
	return programs
}

// plan returns a chain for each site.
func (b *builder) plan(checked *sema.Result) (chains []*chain) {
	bySite := map[*target.Site]*chain{}
	at := func(site *target.Site) *chain {
		if bySite[site] == nil {
			bySite[site] = &chain{sites: []*target.Site{site}}
			chains = append(chains, bySite[site])
		}
		return bySite[site]
	}
	add := func(site *target.Site, s step) {
		at(site).steps = append(at(site).steps, s)
		if site.ExtraUretprobe != nil {
			at(site.ExtraUretprobe).steps = append(at(site.ExtraUretprobe).steps, s)
		}
		if site.Entry != nil && losesNumber(site) {
			at(site.Entry).savesSyscall = true
		}
	}
	for i, probe := range b.probes {
		for j, site := range probe.Sites {
			functions, everywhere := checked.Probes[i][j], probe.System || probe.Between.EndsAnywhere(site)
			stepAs := func(r role) step { return step{i, r, everywhere, functions} }
			if functions.Func == nil {
				add(site, stepAs(skipping))
				continue
			}
			if probe.Span {
				site = site.Return
				b.usesDuration[i] = b.usesDuration[i] || functions.Func.ReadsElapsed
			}
			switch {
			case site.Entry != nil && site.Call.Kind == target.NoReturn:
				if functions.Enter != nil {
					add(site.Entry, stepAs(entering))
				}
			case probe.Span || site.Entry != nil && (site.Code.SharedReturns || site.Code.MayMissReturns || losesArguments(site) && len(functions.Func.Arguments) > 0):
				add(site.Entry, stepAs(entering))
				add(site, stepAs(returning))
				b.sizeCallStore(i, layoutOf(probe, functions, site))
			default:
				add(site, stepAs(firing))
			}
		}
	}
	for _, c := range chains {
		c.steps = capture.NestHolds(c.steps, func(s step) bool { return s.role == returning && b.probes[s.probe].Hold })
	}
	return chains
}

// preferUretprobes replaces the probes at a function's return instructions with one uretprobe, which is
// faster, where no probe could observe the difference.
func (b *builder) preferUretprobes(chains []*chain) []*chain {
	arch := b.Kernel.Arch
	seesDifference := func(n *sema.Node) bool {
		// When a uretprobe fires, the call has left the stack, and the first such return takes a
		// page fault. Stacks, perf events and these two registers would show that.
		return n.Op == sema.OpUserStack || usesPerfEvents(n) ||
			n.Op == sema.OpSiteWord && (n.Loc.Offset == arch.InstructionPointer || n.Loc.Offset == arch.StackPointer)
	}
	for _, c := range chains {
		if uretprobe := c.sites[0].FasterUretprobe; uretprobe != nil && c.isPaired() && !c.has(seesDifference) {
			c.sites[0] = uretprobe
		}
	}
	return chains
}

// losesNumber reports whether a system call has lost its number by the time that it returns.
func losesNumber(site *target.Site) bool {
	return site.Call.Kind == target.Execs || site.Call.Kind == target.Sigreturn
}

// losesArguments reports whether a call's arguments are gone at its return.
func losesArguments(site *target.Site) bool {
	return losesNumber(site) || site.Hook.IsBreakpoint()
}

// mergeAlike merges the chains that compile to the same code. They then get one program, or one case of
// a dispatcher.
func mergeAlike(chains []*chain) (shared []*chain) {
	alike := map[string]*chain{}
	for _, c := range chains {
		site, key := c.sites[0], c.shape()
		if other := alike[key]; other != nil && site.Hook.TellsSitesApart() {
			other.sites = append(other.sites, site)
			continue
		}
		alike[key], shared = c, append(shared, c)
	}
	return shared
}

// shape returns a string that is equal for chains that compile to the same code.
func (c *chain) shape() string {
	site := c.sites[0]
	key := fmt.Sprint(site.Hook, site.Entry == nil, c.syscallKind(), site.Code, site.LoopJumps == nil, c.savesSyscall, site.Overrides)
	for _, s := range c.steps {
		if s.role == entering && !losesArguments(site) {
			s.Func = nil // the entry keeps nothing for it
		}
		key += fmt.Sprintf(" %d %d %p %p", s.probe, s.role, s.Enter, s.Func)
	}
	if precedesScope(site) {
		key += site.Func
	}
	if c.returns != nil {
		key += " then " + c.returns.shape()
	}
	return key
}

// syscallKind returns the kind of the chain's system calls, as far as that makes a difference to
// its code.
func (c *chain) syscallKind() target.SyscallKind {
	switch site := c.sites[0]; {
	case losesNumber(site):
		return target.Execs
	case site.Call.Kind == target.Forks && site.Entry == nil,
		site.Call.Kind == target.Unknown && !c.has(takesFuncName):
		return target.Ordinary
	}
	return c.sites[0].Call.Kind
}

// takesFuncName reports whether func() is among a node's arguments. Like a constant or a record, it
// is in no list of nodes, and is computed where it is used.
func takesFuncName(n *sema.Node) bool {
	return slices.ContainsFunc(n.Args, func(arg *sema.Node) bool {
		isComputedHere := arg.Op == sema.OpNarrow || arg.Op == sema.OpField || arg.Op == sema.OpRecord
		return arg.Op == sema.OpFuncName || isComputedHere && takesFuncName(arg)
	})
}

func (b *builder) points(chains ...*chain) (points []object.Point) {
	for _, c := range chains {
		for _, site := range c.sites {
			points = append(points, object.Point{Site: site, Cookie: uint64(b.SiteID(site))})
		}
	}
	return points
}
