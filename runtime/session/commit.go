package session

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"gtr/compiler"
	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/ring"
	"gtr/runtime/site"
)

// A Probe is one that waits for the next commit.
type Probe struct {
	*capture.Probe
	// Named has those of Sites that were asked for without a wildcard.
	Named []*target.Site
}

// A batch is an object that is loaded and attached.
type batch struct {
	loaded *loader.Loaded
	links  []link
	status loader.Words // nil for the scope's
	// missedBefore is what the kernel missed at links that have been detached early.
	missedBefore int64
	// missedAtStart is what it missed while the probes were still off.
	missedAtStart misses
}

// Add declares a probe. It is attached when the running handler returns.
func (s *Session) Add(probe Probe) {
	probe.Timeline = probe.Span && s.Export != nil && s.Export.WantsSpans()
	s.pending = append(s.pending, probe)
}

// Compile compiles the probes declared so far, and attaches nothing.
func (s *Session) Compile() (*object.Object, error) {
	if len(s.pending) == 0 {
		return &object.Object{}, nil
	}
	defer s.Log.Busy("compiling")()
	input := compiler.Batch{Number: len(s.batches), Stored: s.State.Freeze()}
	for _, probe := range s.pending {
		input.Probes = append(input.Probes, probe.Probe)
	}
	return compiler.Compile(s.setting, input)
}

func (s *Session) hasUncommitted() bool {
	return len(s.pending) > 0 || s.counting < len(s.counters) || s.attachedObjects < len(s.objects)
}

// commit starts all that has been declared since the last one.
func (s *Session) commit() error {
	for _, step := range []func() error{kernel.CheckDescriptors, s.startCounters, s.attachObjects, s.commitProbes} {
		if err := step(); err != nil {
			return withRemedy(err)
		}
	}
	return nil
}

// withRemedy explains a want of resources or privileges that is still a bare errno.
func withRemedy(err error) error {
	if short := kernel.Shortage("start tracing", err, ""); short != nil {
		return short
	}
	if errors.Is(err, fs.ErrPermission) {
		why := kernel.WhyForbidden()
		return &diag.MachineError{Problem: fmt.Sprintf("%v: %s", err, why.Problem), Remedy: why.Remedy}
	}
	return err
}

// commitProbes attaches the pending probes, all or none.
func (s *Session) commitProbes() error {
	if len(s.pending) == 0 {
		return nil
	}
	obj, err := s.Compile()
	if err != nil {
		return err
	}
	if err := s.startScope(); err != nil {
		return err
	}
	awaitTables, err := s.Space.Prepare(&s.pool, s.setting, obj)
	if err != nil {
		return err
	}
	b, err := s.install(obj, newSkips(s.pending))
	if !errors.Is(err, site.ErrStopped) {
		awaitTables() // after a failure too: the REPL goes on, and may start the command
	}
	if err != nil {
		return err
	}
	s.State.Adopt(obj.States)
	s.batches = append(s.batches, b)
	s.roster.enrol(b, s.pending)
	s.modules.note(obj)
	s.tellOfUncounted()
	b.missedAtStart = s.misses(b)
	for i := range obj.Switches {
		b.status.At(object.SwitchOffset(i)).Store(1)
	}
	return cmp.Or(b.startTimers(), s.keepTimersRunning(b))
}

// install loads and attaches an object with its switches off, or leaves nothing of it.
func (s *Session) install(obj *object.Object, skips *skips) (*batch, error) {
	if err := kernel.CheckPrivileges(); err != nil {
		return nil, err
	}
	b, err := s.loadAndAttach(obj, skips)
	if err != nil && !errors.Is(err, site.ErrStopped) {
		err = cmp.Or(kernel.CheckFeatures(), err)
	}
	return b, err
}

func (s *Session) loadAndAttach(obj *object.Object, skips *skips) (*batch, error) {
	loading := s.Log.startProgress("loading programs:", len(obj.Programs))
	loaded, err := s.pool.Load(obj, loader.Options{
		Prepare:  s.Sites.Prepare,
		Types:    s.Kernel.BTFCache(),
		Progress: func() { loading.part(1)(1, 1) },
		Stop:     s.brake.pulled,
	})
	loading.end()
	if err != nil {
		return nil, err
	}
	if s.brake.isPulled() {
		loaded.Discard()
		return nil, site.ErrStopped
	}
	b := &batch{loaded: loaded}
	if status := loaded.ByRole(object.Status); len(status) > 0 {
		b.status = status[0].Words()
	}
	if err := s.bringUp(b, skips); err != nil {
		s.detach(b)
		loaded.Discard()
		return nil, err
	}
	if control := s.pool.ByRole(object.Control); control != nil {
		s.brake.connect(control.Words())
	}
	return b, nil
}

// bringUp attaches a batch, and does for each new map what its role asks.
func (s *Session) bringUp(b *batch, skips *skips) error {
	if err := s.attach(b, skips); err != nil {
		return err
	}
	var rings, samples, bell *loader.Map
	for _, m := range b.loaded.Made() {
		var err error
		switch m.Spec.Role {
		case object.StateMap:
			states := b.loaded.Object.States
			used := slices.IndexFunc(states, func(used object.State) bool { return used.Decl == m.Spec.State })
			err = s.State.Upload(states[used])
		case object.ScopeCgroup:
			if err = m.PutFD(0, s.Cgroup.FD()); err != nil {
				err = fmt.Errorf("cannot scope to the cgroup: %w", err)
			}
		case object.ScopeBits:
			err = s.markScope(m.Words())
		case object.Rings:
			rings = m
		case object.Samples:
			samples = m
		case object.Bell:
			bell = m
		case object.CounterEvents:
			err = s.countOnCPUs(b, m)
		}
		if err != nil {
			return err
		}
	}
	if err := kernel.CheckDescriptors(); err != nil {
		return err
	}
	// Last, since the reader cannot give a ring back.
	return s.listenTo(rings, samples, bell)
}

// listenTo has the reader read new Rings, Samples and Bell maps, any of which may be nil.
func (s *Session) listenTo(rings, samples, bell *loader.Map) error {
	if rings == nil && samples == nil && bell == nil {
		return nil
	}
	err := s.startReader()
	if err == nil && samples != nil {
		s.samples, err = s.openOutputs(ring.Own, samples.PutFD)
	}
	if err == nil && bell != nil {
		err = s.reader.AddBell(bell.FD(), bell.Spec.MaxEntries, s.pool.ByRole(object.Control).Words().At(object.ControlAsleep))
	}
	for i := 0; err == nil && rings != nil && i < len(rings.Inner); i++ {
		err = s.reader.AddRing(ring.Own, rings.Inner[i].FD(), rings.Spec.Inner.MaxEntries)
	}
	return err
}

func (s *Session) startReader() (err error) {
	if s.reader == nil {
		s.reader, err = ring.NewReader(s.Clock)
	}
	return err
}
