package sema

import (
	"cmp"
	"errors"

	"gtr/compiler/builtin"
	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A Result is a checked batch of probes.
type Result struct {
	// Probes has a Checked for each site of each probe.
	Probes [][]Checked
	// States has those that the probes use, in order of first use.
	States []object.State
}

// A Checked is a probe's functions at one site.
type Checked struct {
	Enter *Body // nil but for a span that has one
	Func  *Body // nil at a rare system call that the functions do not fit
	// Saved is the type of what Enter returns.
	Saved types.Type
}

// A batch is what the checkers of all functions share.
type batch struct {
	kernel   *target.Kernel
	probes   []*capture.Probe
	stored   map[*capture.State]capture.Stored
	states   []*capture.State
	shapes   map[*capture.State]*shape
	inlines  map[inlineKey]*capture.State
	builtins map[string]builtin.Builtin
	cTypes   cTypeCache
	tables   map[tableView]*Table
	ranges   map[string][]target.CodeRange // for within(), by pattern

	outcomes   []*outcome // the latest of each probe
	round      int
	changes    int // of shapes, so far
	guessing   bool
	bodies     *bodySet
	stepsLeft  int
	kept       int // nodes, in the outcomes
	tableBytes int
}

// An outcome is what checking a probe found. It holds until a shape that it saw changes.
type outcome struct {
	checked []Checked
	problem error          // the first
	saw     map[*shape]int // the version of each when the probe first used it
	bodies  map[*Body]bool
	nodes   int // in those
}

func (o *outcome) isStale() bool {
	for s, version := range o.saw {
		if s.version != version {
			return true
		}
	}
	return false
}

func (b *batch) noteChange(s *shape) {
	b.changes++
	s.version = b.changes
}

// Analyze checks probes together, since what one stores is what another reads.
// It checks them again until no state's shape grows, and only then believes
// an error: so their order does not matter.
func Analyze(kernel *target.Kernel, probes []*capture.Probe, stored map[*capture.State]capture.Stored) (_ *Result, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case overrun:
			err = r.Error
		default:
			panic(r)
		}
	}()
	b := &batch{
		kernel: kernel, probes: probes, stored: stored, outcomes: make([]*outcome, len(probes)), bodies: newBodySet(), stepsLeft: maxBatchSteps,
		shapes: map[*capture.State]*shape{}, inlines: map[inlineKey]*capture.State{},
		builtins: builtin.ByName(), cTypes: cTypeCache{}, tables: map[tableView]*Table{}, ranges: map[string][]target.CodeRange{},
	}
	checked, err := b.settle()
	for i := 0; i < len(b.states); i++ { //nolint:intrange // a guess may reach more states
		if state := b.states[i]; b.needsGuess(state) {
			checked, err = b.guess(state, checked, err)
		}
	}
	if err != nil {
		return nil, err
	}
	result := &Result{Probes: checked}
	for _, state := range b.states {
		s := b.shapes[state]
		if !s.fixed {
			s.Large = state.Grows && (state.Kind == capture.Map || !s.Key.IsEmpty())
		}
		result.States = append(result.States, object.State{Decl: state, Shape: s.Shape, Inline: s.inline, Earlier: s.fixed, Contents: b.stored[state].Contents})
	}
	return result, nil
}

func (b *batch) settle() (checked [][]Checked, first error) {
	for b.round = 0; ; b.round++ {
		before := b.changes
		for i, probe := range b.probes {
			if old := b.outcomes[i]; old == nil {
				b.outcomes[i] = b.checkProbe(probe)
			} else if old.isStale() {
				b.kept -= old.nodes
				b.outcomes[i] = b.checkProbe(probe)
			}
		}
		if b.changes == before {
			break
		}
	}
	for _, o := range b.outcomes {
		checked, first = append(checked, o.checked), cmp.Or(first, o.problem)
	}
	return checked, first
}

func (b *batch) checkProbe(probe *capture.Probe) *outcome {
	longestName, usual := map[Op]int{}, 0
	for _, site := range probe.Sites {
		if !site.Call.IsRare() {
			usual++
		}
		if site.Call.Kind == target.Unknown {
			longestName[OpFuncName] = max(longestName[OpFuncName], len(target.UnknownPrefix+"-2147483648"))
		}
		longestName[OpSiteName] = max(longestName[OpSiteName], len(site.Name))
		longestName[OpFuncName] = max(longestName[OpFuncName], len(site.Func))
	}
	all := make([]Checked, len(probe.Sites))
	found := &outcome{checked: all, saw: map[*shape]int{}, bodies: map[*Body]bool{}}
	var anywhere *Checked
	for i, site := range probe.Sites {
		if anywhere != nil {
			all[i] = *anywhere
			continue
		}
		c := &checker{batch: b, probe: probe, site: site, longestName: longestName, found: found}
		earlier := found.problem
		if err := attempt(func() { all[i] = c.checkSite() }); err != nil {
			if problem, ok := errors.AsType[*diag.Error](err); ok && c.readsSite && !c.namedSite && usual > 1 {
				problem.Message += " (at " + site.Name + ")"
			}
			c.postpone(err)
		}
		if found.problem != earlier && c.readsSite && usual > 0 && site.Call.IsRare() { //nolint:errorlint // it asks whether another has come
			found.problem, all[i] = earlier, Checked{}
		}
		if !c.readsSite {
			anywhere = &all[i]
		}
	}
	return found
}
