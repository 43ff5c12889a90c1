package live

import (
	"errors"
	"fmt"
	"slices"

	"gtr/compiler"
	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/runtime/site"
)

// A Probe is one call of probe(), span() or sample().
type Probe struct {
	*capture.Probe
	// Number counts from 1, in the order of declaration.
	Number int

	// named has the sites that the script asked for without a wildcard.
	named    []*target.Site
	batch    *batch // nil until the probe is attached
	index    int    // in the batch
	detached bool
}

// IsOn reports whether the probe is attached.
func (p *Probe) IsOn() bool { return p.batch != nil && !p.detached }

// IsDetached reports whether the probe has been attached and then turned off.
func (p *Probe) IsDetached() bool { return p.detached }

// String names the probe by its sites.
func (p *Probe) String() string {
	text := p.Sites[0].Name
	if p.IsSpan() {
		text = "span " + text
	} else if p.Sample != nil {
		text = "sample " + text
	}
	if len(p.Sites) > 1 {
		text += fmt.Sprintf(" and %d more", len(p.Sites)-1)
	}
	return text
}

// Probes are all the probes of a run.
type Probes struct {
	installer *installer
	scope     *scope

	all     []*Probe
	pending []*Probe // those that wait for the next commit
	batches []*batch // by number
	modules probedModules
	// transaction, while there is one, collects the calls of Detach.
	transaction *Transaction
	// ending says that the run is over, and that all probes will be detached shortly.
	ending bool
	// iterations counts the runs of iterators.
	iterations uint64
}

// Resolve finds the sites of a pattern, and tells the user of any that it had to leave out.
// It fails as site.Sites.Resolve does.
func (p *Probes) Resolve(pattern string, options site.Options) (site.Match, error) {
	log := p.installer.Log
	done := log.Busy("finding sites")
	match, err := p.installer.Sites.Resolve(pattern, options)
	if done(); err != nil {
		return match, err
	}
	noun := "sites"
	if len(match.Sites) == 1 {
		noun = "site"
	}
	log.Detail("%s: %d %s, by %s", pattern, len(match.Sites), noun, match.Method)
	reportSkipped(log, match.Skipped)
	for _, notice := range match.Notices {
		log.Notice("%s", notice)
	}
	return match, nil
}

// Add declares a probe, which the next commit attaches. It is an error then if the kernel
// refuses one of the named sites. The others may be skipped.
func (p *Probes) Add(captured *capture.Probe, named []*target.Site) *Probe {
	captured.Timeline, captured.Unsafe = captured.IsSpan() && p.installer.Spans != nil && p.installer.Spans(), p.installer.Unsafe
	captured.ByContainer = p.installer.ByContainer
	probe := &Probe{Probe: captured, Number: len(p.all) + 1, named: named}
	p.installer.mutex.Lock()
	defer p.installer.mutex.Unlock()
	p.all, p.pending = append(p.all, probe), append(p.pending, probe)
	return probe
}

// All returns the probes in the order of their declaration.
func (p *Probes) All() []*Probe { return slices.Clone(p.all) }

// Pending counts the probes that wait for the next commit, and their sites.
func (p *Probes) Pending() (probes, sites int) {
	for _, probe := range p.pending {
		sites += len(probe.Sites)
	}
	return len(p.pending), sites
}

// Compile compiles the pending probes, and attaches nothing. With keepStages, the result
// also has each program's intermediate form after each pass.
func (p *Probes) Compile(keepStages bool) (*object.Object, error) {
	if len(p.pending) == 0 {
		return &object.Object{}, nil
	}
	in := p.installer
	defer in.Log.Busy("compiling")()
	setting, input := in.setting, compiler.Batch{Number: len(p.batches), Stored: in.Store.Freeze()}
	setting.KeepStages = keepStages
	for _, probe := range p.pending {
		input.Probes = append(input.Probes, probe.Probe)
	}
	input.Walkers = func() []object.Walker {
		return in.space.Walkers(slices.ContainsFunc(p.pending, func(probe *Probe) bool { return probe.System }))
	}
	return p.compileToHold(setting, input)
}

// commit attaches the pending probes, all or none.
func (p *Probes) commit(stopped <-chan struct{}) error {
	if len(p.pending) == 0 {
		return nil
	}
	in := p.installer
	obj, err := p.Compile(false)
	if err != nil {
		return err
	}
	if err := in.checkRecorders(obj); err != nil {
		return err
	}
	if err := p.scope.start(stopped); err != nil {
		return err
	}
	if err := p.scope.followCgroups(obj, stopped); err != nil {
		return err
	}
	awaitTables, err := in.space.Prepare(&in.pool, in.setting, obj)
	if err != nil {
		return err
	}
	b, err := in.install(obj, p.pending, stopped)
	// The unwind tables are needed after a failure too: the REPL goes on, and may start the command.
	if !errors.Is(err, site.ErrStopped) {
		awaitTables()
	}
	if err != nil {
		return err
	}
	in.Store.Adopt(obj.States)
	in.queue.addBatch(obj)
	p.modules.add(obj)
	p.warnOfUncountedDrops()
	p.addBatch(b)
	err = errors.Join(b.begin(), b.switchOn())
	for _, probe := range b.probes {
		if err == nil && !in.probeExited() {
			err = p.iterate(probe)
		}
	}
	return err
}

func (p *Probes) addBatch(b *batch) {
	p.installer.mutex.Lock()
	defer p.installer.mutex.Unlock()
	for i, probe := range b.probes {
		probe.batch, probe.index = b, i
	}
	b.missedAtStart = b.misses(p.installer.Sites)
	p.batches = append(p.batches, b)
}

func (b *batch) switchOn() (err error) {
	for i := range b.loaded.Object.Switches {
		b.status.At(object.SwitchOffset(i)).Store(1)
	}
	for _, l := range b.links {
		err = errors.Join(err, l.Start())
	}
	return err
}

// warnOfUncountedDrops names the first of the pending probes' sites at which this kernel can
// drop a firing without counting it.
func (p *Probes) warnOfUncountedDrops() {
	in := p.installer
	for _, probe := range p.pending {
		if notice := in.Sites.UncountedLosses(probe.Sites, in.Target.Scope == object.WholeSystem && !probe.System); notice != "" {
			in.Log.Notice("%s", notice)
			return
		}
	}
}

// Detach turns a probe off for good. What it has counted stays. Within a Transaction,
// that happens only when the transaction is committed.
func (p *Probes) Detach(probe *Probe) {
	switch {
	case probe.batch == nil:
		p.pending = slices.DeleteFunc(p.pending, func(other *Probe) bool { return other == probe })
	case p.transaction != nil:
		p.transaction.toDetach = append(p.transaction.toDetach, probe)
	case !probe.detached:
		probe.detached = true
		probe.batch.status.At(object.SwitchOffset(probe.index)).Store(0)
		if !p.ending && probe.Hold {
			p.endHolds(probe)
		}
		if !p.ending {
			detach(probe.batch.idleLinks(), p.installer.Log)
		}
	}
}

// idleLinks returns the links whose probes are all off, so that the kernel need not run their programs.
func (b *batch) idleLinks() []link {
	wanted := map[*target.Site]bool{}
	for _, probe := range b.probes {
		for _, s := range probe.Sites {
			wanted[entryOf(s)] = wanted[entryOf(s)] || probe.IsOn()
		}
	}
	anyOn := slices.ContainsFunc(b.probes, (*Probe).IsOn)
	return slices.DeleteFunc(slices.Clone(b.links), func(l link) bool {
		if l.points() == nil {
			return anyOn
		} else if l.iterates() {
			return b.probes[l.program.Probe].IsOn()
		}
		return slices.ContainsFunc(l.points(), func(point object.Point) bool { return wanted[entryOf(point.Site)] })
	})
}
