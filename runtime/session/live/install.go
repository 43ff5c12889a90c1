package live

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gtr/compiler/object"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/perf"
	"gtr/runtime/site"
)

// A batch is a compiled object that has been loaded and attached.
type batch struct {
	loaded *loader.Loaded
	// probes are in the order of the object's switches. The scope's batch has none.
	probes []*Probe
	links  []link
	// status has the probes' switches and their loss counters.
	status loader.Words
	// missedAtStart is what the kernel missed while the probes were still off.
	missedAtStart misses
}

// An installer loads compiled objects and attaches their programs.
type installer struct {
	*resources
	queue  *queue
	halter *halter
}

// install loads and attaches an object with its switches off, or else leaves nothing of it.
// It fails with site.ErrStopped if stopped is closed meanwhile.
func (in *installer) install(obj *object.Object, probes []*Probe, stopped <-chan struct{}) (*batch, error) {
	if err := kernel.CheckPrivileges(); err != nil {
		return nil, err
	}
	b, err := in.loadAndAttach(obj, probes, stopped)
	// Checking the kernel's features takes time, so it is done only to explain a failure.
	if err != nil && !errors.Is(err, site.ErrStopped) {
		err = cmp.Or(kernel.CheckFeatures(), err)
	}
	return b, err
}

func (in *installer) loadAndAttach(obj *object.Object, probes []*Probe, stopped <-chan struct{}) (*batch, error) {
	loading := in.Log.StartProgress("loading programs:", len(obj.Programs))
	loaded, err := in.pool.Load(obj, loader.Options{
		Prepare:  in.Sites.Prepare,
		Types:    in.Kernel.BTFCache(),
		Progress: func() { loading.Part(1)(1, 1) },
		Stop:     stopped,
	})
	loading.End()
	if err != nil {
		return nil, err
	}
	b := &batch{loaded: loaded, probes: probes}
	if status := loaded.ByRole(object.Status); len(status) > 0 {
		b.status = status[0].Words()
	}
	if err = in.attach(b, stopped); err == nil {
		err = in.setUpMaps(b)
	}
	if err != nil {
		detach(b.links, in.Log)
		loaded.Discard()
		return nil, err
	}
	in.halter.connect(in.controlWord(object.ControlStopped))
	return b, nil
}

// setUpMaps does what the role of each of a batch's new maps calls for. The programs must
// be attached, so that those which follow threads miss none that start meanwhile.
func (in *installer) setUpMaps(b *batch) error {
	made := map[object.Role]*loader.Map{}
	for _, m := range b.loaded.Made() {
		if made[m.Spec.Role] = m; m.Spec.Role == object.CounterEvents {
			links, err := in.Sites.CountOnCPUs(m.Spec.Counter.Name, func(e *perf.Event) error { return putEvent(e, m.PutFD) })
			if err != nil {
				return err
			}
			b.links = append(b.links, link{Links: links})
		} else if err := in.fill(m, b.loaded.Object); err != nil {
			return err
		}
	}
	if err := kernel.CheckDescriptors(); err != nil {
		return err
	}
	// This comes last, because a ring cannot be taken away from the reader again.
	return in.queue.addMaps(made)
}

func (in *installer) fill(m *loader.Map, obj *object.Object) error {
	switch m.Spec.Role {
	case object.StateMap:
		used := slices.IndexFunc(obj.States, func(used object.State) bool { return used.Decl == m.Spec.State })
		return in.Store.Upload(obj.States[used])
	case object.ScopeCgroup:
		if err := m.PutFD(0, in.Target.Cgroup.FD()); err != nil {
			return fmt.Errorf("cannot scope to the cgroup: %w", err)
		}
	case object.ScopeBits:
		return markScope(in.Target, m.Words())
	}
	return nil
}
