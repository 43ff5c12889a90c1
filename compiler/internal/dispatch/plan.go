// Package dispatch builds whole programs around probe functions: what decides
// whether each runs, pairs calls with their returns, and follows the scope.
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

// A Program is a program in the intermediate form, and where it goes.
type Program struct {
	*ssa.Program
	Points        []object.Point
	RawTracepoint string
	Paired        bool
	Redundant     bool
	// Result is what it returns, whatever happens.
	Result int64
}

// A role is what a probe does at one site.
type role uint8

const (
	firing    role = iota // runs its function
	entering              // notes a call's entry
	returning             // finds the entry, and runs its function
	skipping              // counts a firing at a site that its function does not fit
	missing               // counts a timer's firing that the kernel has dropped
)

// A step is one probe's part at one site.
type step struct {
	probe int
	role  role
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

// A chain is the steps at some sites, in the script's order. The kernel would run
// separate programs newest first.
type chain struct {
	steps []step
	sites []*target.Site
	// announces says that the call returns under another number, so that the
	// program at its return must be told which it was.
	announces bool
	// returns is set at the entries of a session: the chain at their returns.
	returns *chain
}

// isPaired reports whether the chain runs only for calls whose entries were kept.
func (c *chain) isPaired() bool {
	return !slices.ContainsFunc(c.steps, func(s step) bool { return s.role != returning })
}

type builder struct {
	*lower.Unit
	probes   []*capture.Probe
	calls    map[int]callStore // by probe
	timeline map[int]*object.Record
	renamed  *object.Map
	costs    *object.Map
	// countsCompat says that a dispatch counts the calls that it cannot trace.
	countsCompat bool
	turns        *object.Map
}

// Build returns the programs for a batch of probes.
func Build(unit *lower.Unit, probes []*capture.Probe, checked *sema.Result) (programs []Program) {
	b := &builder{Unit: unit, probes: probes, calls: map[int]callStore{}, timeline: map[int]*object.Record{}}
	var entries, returns []*chain
	var userReturns []Program
	chains := share(joinSessions(b.quicken(b.plan(checked))))
	for _, c := range chains {
		switch site := c.sites[0]; {
		case site.Hook.InUserCode() && site.Entry != nil:
			userReturns = append(userReturns, b.attached(c, nil))
		case site.Timer:
			programs = append(programs, b.timed(c)...)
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
	// An empty function's entry is its return instruction, where the program that
	// was attached last runs first.
	programs = slices.Concat(b.followLoops(chains), userReturns, programs, b.dispatchers(entries), b.dispatchers(returns))
	if unit.UsesTraced && (unit.Scope == object.Cgroup || unit.Scope == object.WholeSystem) {
		programs = append(programs, followThreads(unit)...)
	}
	if len(unit.Tallies) > 0 {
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
		if site.Twin != nil {
			at(site.Twin).steps = append(at(site.Twin).steps, s)
		}
		if site.Entry != nil && returnsRenamed(site) {
			at(site.Entry).announces = true
		}
	}
	for i, probe := range b.probes {
		for j, site := range probe.Sites {
			functions := checked.Probes[i][j]
			if functions.Func == nil {
				add(site, step{i, skipping, functions})
				continue
			}
			if probe.Span {
				site = site.Return
			}
			switch {
			case site.Entry != nil && site.Call.Kind == target.NoReturn:
				if functions.Enter != nil {
					add(site.Entry, step{i, entering, functions})
				}
			case probe.Span || site.Entry != nil && (site.Code.SharedReturns || site.Code.MayMissReturns || losesArguments(site) && len(functions.Func.Arguments) > 0):
				add(site.Entry, step{i, entering, functions})
				add(site, step{i, returning, functions})
				b.makeRoomForCall(i, layoutOf(functions, site))
			default:
				add(site, step{i, firing, functions})
			}
		}
	}
	return chains
}

// quicken takes a uretprobe in place of return instructions where no probe can tell.
func (b *builder) quicken(chains []*chain) []*chain {
	arch := b.Kernel.Arch
	tells := func(n *sema.Node) bool {
		// The call is off the stack by then, and the first such return takes a page fault.
		return n.Op == sema.OpUserStack || usesPerfEvents(n) ||
			n.Op == sema.OpSiteWord && (n.Loc.Offset == arch.InstructionPointer || n.Loc.Offset == arch.StackPointer)
	}
	for _, c := range chains {
		if quicker := c.sites[0].Quicker; quicker != nil && c.isPaired() && !c.has(tells) {
			c.sites[0] = quicker
		}
	}
	return chains
}

// returnsRenamed reports whether a system call's number is gone at its return.
func returnsRenamed(site *target.Site) bool {
	return site.Call.Kind == target.Execs || site.Call.Kind == target.Sigreturn
}

// losesArguments reports whether a call's arguments are gone at its return.
func losesArguments(site *target.Site) bool {
	return returnsRenamed(site) || site.Hook.IsBreakpoint()
}

// share makes one of the chains that can have one program, or one case of a dispatch.
func share(chains []*chain) (shared []*chain) {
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

// shape is equal for chains that compile to the same code.
func (c *chain) shape() string {
	site := c.sites[0]
	key := fmt.Sprint(site.Hook, site.Entry == nil, site.Call.Kind, site.Code, site.LoopJumps == nil, c.announces)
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

func (b *builder) points(chains ...*chain) (points []object.Point) {
	for _, c := range chains {
		for _, site := range c.sites {
			points = append(points, object.Point{Site: site, Cookie: uint64(b.SiteID(site))})
		}
	}
	return points
}
