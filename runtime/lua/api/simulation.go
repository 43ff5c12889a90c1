package api

import (
	"errors"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/ring"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
	"gtr/runtime/site"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
	"gtr/runtime/value/state"
)

// A Simulation is the backend for gtr test. It runs probe functions on the host, when the test
// fires their sites, and queues what they emit for the session. Handlers, timers, printing and the
// end of the run are therefore the same code as in a real run.
type Simulation struct {
	*Tracer
	harness Harness
	source  madeUpSource
	probes  []*simulatedProbe
	// started and finished say how far the test has taken the session.
	started, finished bool

	// firing is the test's table for the probe that is running, or nil in host code.
	firing *lua.LTable
	header madeUpHeader
	// returning says that the probe is a span's function, whose site is that of the call's entry.
	returning bool
	// holders has the threads that are inside a span that holds, by id.
	holders map[int64]*madeUpHolder
	// recorded has the events in each flight recorder.
	recorded map[*capture.Event][]*event.Event
	// probeExit is set when that probe calls exit(). The run ends once its events are delivered.
	probeExit func()

	// The test reads these two as gtr.test.state and gtr.test.faults.
	states, faults *lua.LTable
	// objects has the firings that iterators give, in order.
	objects []liveObject
	// serials has the last result of each call of serial().
	serials map[diag.Span]int64
	// inline has the aggregations that probes make by calls such as count(key), by place.
	inline map[diag.Span]*state.Aggregation
}

type simulatedProbe struct {
	declaration
	handle   handle
	detached bool
	// open has the spans from one site to another that have started, by the text of their keys.
	open map[string]openSpan
}

// NewSimulation returns a backend that offers the module gtr.simulation, on which gtr.test is built.
func NewSimulation(harness Harness) *Simulation {
	return &Simulation{
		harness: harness, states: vm.NewTable(0, 0), faults: vm.NewTable(0, 0),
		serials: map[diag.Span]int64{}, inline: map[diag.Span]*state.Aggregation{},
		holders: map[int64]*madeUpHolder{}, recorded: map[*capture.Event][]*event.Event{},
	}
}

// Source returns the source that the test feeds.
func (s *Simulation) Source() session.Source { return &s.source }

// Names returns the names of the frames in the test's stacks.
func (s *Simulation) Names() value.Names { return &s.source }

func (s *Simulation) open(t *Tracer) {
	s.Tracer = t
	defineClock(t.vm, wallOffset(ring.NewClock()))
	define(t.vm, functions{
		"counter": s.newCounter,
		"object": func(L *lua.LState) int {
			return fail(L, callError("object() cannot run under gtr test: only the kernel can run a compiled BPF file"))
		},
		"target":          returning(lua.LNil),
		"target_program":  returning(lua.LNil),
		"scoped":          returning(lua.LFalse),
		"kernel.has_site": returning(lua.LTrue),
	})
	s.defineProbeSide()
	t.vm.Preload("gtr.simulation", s.openModule)
}

func (s *Simulation) newEvent(name string) *capture.Event { return &capture.Event{Name: name} }

func (s *Simulation) declare(_ *lua.LState, d *declaration) handle {
	if len(d.patterns) == 0 {
		return handle{}
	}
	p := &simulatedProbe{declaration: *d, open: map[string]openSpan{}}
	for _, function := range p.functions() {
		*function = vm.Freeze(*function)
	}
	s.probes = append(s.probes, p)
	p.handle = handle{number: len(s.probes), name: d.patterns[0].text, detach: func() { s.detach(p) }}
	if slices.ContainsFunc(d.patterns, pattern.iterates) {
		p.handle.iterate = func(L *lua.LState) { s.iterate(L, p) }
	}
	return p.handle
}

func (s *Simulation) handles() (all []handle) {
	for _, p := range s.probes {
		all = append(all, p.handle)
	}
	return all
}

func (p *simulatedProbe) isAt(site string) bool {
	return anyMatches(p.patterns, site) || p.between != nil && anyMatches(p.between.to, site)
}

func anyMatches(patterns []pattern, site string) bool {
	return slices.ContainsFunc(patterns, func(one pattern) bool { return wildcard.Matches(one.text, site) })
}

// fire runs the probes and samples at a site, and reports whether there are any.
func (s *Simulation) fire(L *lua.LState, site string, firing *lua.LTable) (found bool) {
	for _, p := range s.probes {
		if !p.timesCalls() && p.isAt(site) {
			found = true
			s.runProbe(L, p, site, firing, vm.Field(firing, "ret"))
		} else if name, isReturn := strings.CutPrefix(site, "sysret:"); isReturn && p.unpaired && p.isAt("syscall:"+name) {
			found = true
			s.runProbe(L, p, "syscall:"+name, firing, integerOr(firing, "ret", 0))
		}
	}
	return found
}

// simulateCall fires a call's entry, runs the firing's function during, lets the rest of its time
// pass, and fires its return. It reports whether any probe or span is at either end.
func (s *Simulation) simulateCall(L *lua.LState, entrySite string, firing *lua.LTable) (found bool) {
	open, start := map[*simulatedProbe]openSpan{}, s.source.now
	for _, p := range s.probes {
		if !p.isAt(entrySite) {
			continue
		}
		switch found = true; {
		case p.detached:
		case !p.timesCalls():
			s.runProbe(L, p, entrySite, firing)
		default:
			s.inFiring(L, entrySite, firing, func(args lua.LValue) error {
				span, taken, err := s.enterSpan(p, args)
				if taken {
					open[p] = span
				}
				return err
			})
		}
	}
	if during := vm.Field(firing, "during"); during != lua.LNil {
		L.Push(during)
		vm.Invoke(L, 0, 0)
	}
	duration, _ := vm.ToFloat(integerOr(firing, "ns", 0))
	s.advance(L, max(0, start+int64(duration)-s.source.now))
	ret := integerOr(firing, "ret", 0)
	returnSite, hasReturn := site.ReturnOf(entrySite)
	for _, p := range nestHolds(s.probes, open) {
		if span, isOpen := open[p]; isOpen && !p.detached {
			s.inFiring(L, entrySite, firing, func(lua.LValue) error { return s.leaveSpan(p, span, ret) })
		} else if hasReturn && !p.timesCalls() && p.isAt(returnSite) {
			found = true
			s.runProbe(L, p, returnSite, firing, ret)
		}
	}
	return found
}

func integerOr(table *lua.LTable, field string, fallback int64) lua.LValue {
	if given := vm.Field(table, field); given != lua.LNil {
		return given
	}
	return vm.Int(fallback)
}

// runProbe calls a probe's function with the firing's args and then more.
func (s *Simulation) runProbe(L *lua.LState, p *simulatedProbe, site string, firing *lua.LTable, more ...lua.LValue) {
	if p.detached {
		return
	}
	s.inFiring(L, site, firing, func(args lua.LValue) (err error) {
		if p.between != nil {
			return s.pairSites(p, args, append(more, lua.LNil)[0])
		}
		var result lua.LValue = lua.LTrue
		s.returning = p.timesCalls()
		defer func() { s.returning = false }()
		if p.function != nil {
			result, err = s.callProbe(p.function, append([]lua.LValue{args}, more...)...)
		}
		if err != nil || p.sample == nil || !lua.LVAsBool(result) {
			return err
		}
		return s.takeSample(p.sample, args, result)
	})
}

func (s *Simulation) callProbe(function *lua.LFunction, args ...lua.LValue) (lua.LValue, error) {
	results, err := s.vm.CallProbe(function, args...)
	return append(results, lua.LNil)[0], err
}

// inFiring runs the probe side of one firing, and then lets the session deliver what it has emitted.
func (s *Simulation) inFiring(L *lua.LState, site string, firing *lua.LTable, run func(args lua.LValue) error) {
	if _, exited := s.session.Exited(); !exited {
		s.runFiring(L, site, firing, run)
		if s.advance(L, 0); s.probeExit != nil {
			s.probeExit()
		}
	}
}

func (s *Simulation) runFiring(L *lua.LState, site string, firing *lua.LTable, run func(args lua.LValue) error) {
	number := func(field string) int64 {
		n, _ := vm.ToInt(vm.Field(firing, field))
		return n
	}
	s.firing, s.header = firing, madeUpHeader{site, number("cpu"), number("pid"), number("tid")}
	err := run(vm.Field(firing, "args"))
	s.firing = nil
	if fault, isFault := errors.AsType[*vm.Fault](err); isFault {
		s.source.faults++
		vm.RawSet(s.faults, vm.Int(vm.Length(s.faults)+1), lua.LString(fault.Error()))
	} else if !errors.Is(err, session.ErrExit) {
		check(L, err)
	}
}

// advance runs the session's loop until the clock has moved by some nanoseconds.
func (s *Simulation) advance(L *lua.LState, nanoseconds int64) {
	s.source.goal = s.source.now + nanoseconds
	s.session.Loop()
	check(L, s.session.Err())
}

// takeSample queues a sample. data is what its filter has returned.
func (s *Simulation) takeSample(sample *capture.Sample, args, data lua.LValue) error {
	fields := &capture.Table{}
	add := func(name string, v capture.Value) { fields.Add(capture.String(name), v) }
	add(object.SampleComm, s.freeze(vm.Field(s.firing, "comm")))
	arguments := s.recordFrom(args)
	for _, name := range []string{object.SampleIP, object.SampleAddr, object.SamplePeriod} {
		if n, isInt := arguments.Get(capture.String(name)).(capture.Int); isInt && site.IsSampling(s.header.site) {
			add(name, n)
		}
	}
	if sample.Stacks {
		add(object.SampleKernelStack, s.source.stack(vm.Field(s.firing, "kstack").String()))
		add(object.SampleUserStack, s.source.stack(vm.Field(s.firing, "ustack").String()))
	}
	if add(object.SampleArgs, arguments); data.Type() == lua.LTTable {
		add(object.SampleData, s.recordFrom(data))
	}
	return s.send(object.Record{Kind: object.SampleRecord, Sample: sample}, fields)
}

// recordFrom copies a table's fields for a record. In a test, a table may stand for a pointer to a
// struct. One that no record could hold, such as a task that is its own parent, becomes a pointer.
func (s *Simulation) recordFrom(table lua.LValue) *capture.Table {
	record := &capture.Table{}
	frozen, isTable := s.freeze(table).(*capture.Table)
	if !isTable {
		return record
	}
	for _, entry := range frozen.Entries {
		if _, err := capture.TypeOfRead(entry.Value); err != nil {
			if _, isStruct := entry.Value.(*capture.Table); isStruct {
				entry.Value = capture.Pointer(1)
			}
		}
		record.Add(entry.Key, entry.Value)
	}
	return record
}
