package sema

import (
	"cmp"
	"errors"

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
	Enter *Body // the enter function of a span, or nil
	Func  *Body // nil at a rare system call for which the functions do not compile
	// Saved is the type of what Enter returns.
	Saved types.Type
}

// A batch is what the checkers of all probes share.
type batch struct {
	kernel   *target.Kernel
	probes   []*capture.Probe
	outcomes []*outcome // the latest of each probe
	builtins map[string]probeBuiltin

	shapes *shapeSet
	tables tableSet
	code   codeRanges
	cTypes cTypeCache
	cData  cDataCache
	bodies *bodySet
	budget budget
}

func newBatch(kernel *target.Kernel, probes []*capture.Probe, stored map[*capture.State]capture.Stored) *batch {
	return &batch{
		kernel: kernel, probes: probes, outcomes: make([]*outcome, len(probes)), builtins: probeBuiltins(),
		shapes: newShapeSet(stored), tables: tableSet{byView: map[tableView]*Table{}},
		code:   codeRanges{kernel: kernel, byPattern: map[string][]target.CodeRange{}},
		cTypes: cTypeCache{}, bodies: newBodySet(), budget: budget{stepsLeft: maxBatchSteps},
	}
}

// An outcome is the result of checking one probe. It holds until a shape that the probe used changes.
type outcome struct {
	checked []Checked
	problem error          // the first error
	saw     map[*shape]int // the version of each shape when the probe first used it
	bodies  map[*Body]bool
	nodes   int // in bodies
}

func (o *outcome) isStale() bool {
	for s, version := range o.saw {
		if s.version != version {
			return true
		}
	}
	return false
}

// add notes one of the probe's bodies, and returns how many nodes that adds. A body that
// several sites share counts once.
func (o *outcome) add(body *Body) (nodes int) {
	if !o.bodies[body] {
		o.bodies[body] = true
		Walk(body.Nodes, func(*Node) { nodes++ })
	}
	o.nodes += nodes
	return nodes
}

// Analyze checks a batch of probes together, since one may read what another stores. It
// checks them repeatedly until no state's shape grows any more, and reports only the errors
// that remain then. The order of the probes therefore does not matter.
func Analyze(kernel *target.Kernel, probes []*capture.Probe, stored map[*capture.State]capture.Stored) (_ *Result, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case limitExceeded:
			err = r.Error
		default:
			panic(r)
		}
	}()
	b := newBatch(kernel, probes, stored)
	checked, err := b.checkToFixedPoint()
	for i := 0; i < len(b.shapes.states); i++ { //nolint:intrange // a guess may reach more states
		if state := b.shapes.states[i]; b.shapes.needsGuess(state) {
			checked, err = b.guess(state, checked, err)
		}
	}
	if err != nil {
		return nil, err
	}
	return &Result{Probes: checked, States: b.shapes.final()}, nil
}

// checkToFixedPoint checks the probes in rounds until a round changes no shape. Each round checks only
// the probes that used a shape which has changed since.
func (b *batch) checkToFixedPoint() (checked [][]Checked, first error) {
	for b.shapes.round = 0; ; b.shapes.round++ {
		before := b.shapes.changes
		for i, probe := range b.probes {
			if old := b.outcomes[i]; old == nil {
				b.outcomes[i] = b.checkProbe(probe)
			} else if old.isStale() {
				b.budget.nodesKept -= old.nodes
				b.outcomes[i] = b.checkProbe(probe)
			}
		}
		if b.shapes.changes == before {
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
	var anywhere *Checked // a result that did not depend on its site
	bySide := map[side]*Checked{}
	for i, site := range probe.Sites {
		at := sideOf(site)
		if earlier := cmp.Or(anywhere, bySide[at]); earlier != nil {
			all[i] = *earlier
			continue
		}
		view := &siteView{Site: site, kernel: b.kernel, cTypes: b.cTypes, declared: probe.Declared, longestName: longestName}
		c, earlier := b.newChecker(probe, view, found), found.problem
		if err := attempt(func() { all[i] = c.checkSite() }); err != nil {
			if problem, ok := errors.AsType[*diag.Error](err); ok && view.differsBySite() && !view.named && usual > 1 {
				problem.Message += " (at " + site.Name + ")"
			}
			c.postpone(err)
		}
		// An error at a rare system call only leaves that site without code.
		if found.problem != earlier && view.consulted && usual > 0 && site.Call.IsRare() { //nolint:errorlint // it asks whether another has come
			found.problem, all[i] = earlier, Checked{}
		}
		switch {
		case view.consulted:
		case view.consultedHook:
			bySide[at] = &all[i]
		default:
			anywhere = &all[i]
		}
	}
	for i, site := range probe.Sites {
		if site.Hook.Iterates() && found.problem == nil {
			found.problem = attempt(func() { checkAtIterator(site, all[i].Func) })
		}
	}
	return found
}
