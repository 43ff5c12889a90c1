package session

import (
	"errors"
	"io"
	"sync"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/linux/perf"
	"gtr/runtime/site"
)

// A link keeps one program attached: to sites, or for gtr's own, to a raw tracepoint.
// Or it keeps the events that programs count by.
type link struct {
	program *object.Program // nil if counted is set
	sites   *site.Links
	points  int
	paired  bool
	raw     io.Closer
	sampler *sampler
	counted *perf.Set
}

// close ignores errors: even a close that fails has let go of its descriptor.
func (l link) close(progress func(done, total int)) {
	switch {
	case l.raw != nil:
		_ = l.raw.Close()
	case l.sites != nil:
		_ = l.sites.Detach(progress)
	case l.counted != nil:
		l.counted.Close()
	case l.sampler.set != nil:
		l.sampler.set.Close()
	}
}

func (s *Session) attach(b *batch, skips *skips) error {
	programs, total := b.loaded.Object.Programs, 0
	for i, program := range programs {
		total += len(program.Points)
		if err := b.loaded.Programs[i].Err; err != nil && !skips.allowUnloaded(err) {
			return err
		}
	}
	attaching := s.Log.startProgress("attaching:", total)
	err := s.attachAll(b, skips, attaching)
	attaching.end()
	if err == nil {
		err = skips.checkSomeLeft()
	}
	if err == nil {
		s.ReportSkipped(skips.list())
	}
	return err
}

func (s *Session) attachAll(b *batch, skips *skips, attaching *progress) error {
	for i, program := range b.loaded.Object.Programs {
		if s.brake.isPulled() {
			return site.ErrStopped
		}
		if loaded := b.loaded.Programs[i]; loaded.Err == nil {
			made, err := s.attachProgram(program, loaded, skips, attaching)
			if err != nil {
				return err
			}
			b.links = append(b.links, made)
		}
	}
	return nil
}

func (s *Session) attachProgram(program *object.Program, loaded loader.Program, skips *skips, attaching *progress) (made link, err error) {
	made.program = program
	if len(program.Points) == 0 {
		made.raw, err = site.AttachRaw(loaded.Handle, program.RawTracepoint)
		return made, err
	}
	if point := program.Points[0]; point.Site.Hook == target.PerfEvent {
		made.sampler, err = s.newSampler(point, loaded.Handle)
		return made, err
	}
	points := make([]site.Point, len(program.Points))
	for i, point := range program.Points {
		points[i] = site.Point(point)
	}
	made.points, made.paired = len(points), program.Paired
	made.sites, err = s.Sites.Attach(loaded.Handle, points, site.AttachOptions{
		Progress: attaching.part(len(points)),
		Skip:     func(refusal *site.PointError) bool { return skips.allow(refusal.Site, refusal.Reason) },
		Stop:     s.brake.pulled,
	})
	if err != nil {
		return made, err
	}
	if log := s.Log.perfLog(); log != nil {
		for _, call := range made.sites.PerfCalls() {
			log(call)
		}
	}
	s.brake.hold(made.sites)
	return made, nil
}

func (b *batch) startTimers() (err error) {
	for _, l := range b.links {
		if l.sites != nil {
			err = errors.Join(err, l.sites.Start())
		}
	}
	return err
}

// maxDetaching is how many programs wait for the kernel's grace periods at once.
const maxDetaching = 32

func (s *Session) detach(batches ...*batch) {
	var links []link
	total := 0
	for _, b := range batches {
		for _, l := range b.links {
			links, total = append(links, l), total+l.points
		}
		b.links = nil
	}
	detaching := s.Log.startProgress("detaching:", total)
	defer detaching.end()
	closeLinks(links, detaching)
}

func closeLinks(links []link, detaching *progress) {
	var group sync.WaitGroup
	turns := make(chan struct{}, maxDetaching)
	for _, l := range links {
		turns <- struct{}{}
		group.Go(func() {
			l.close(detaching.part(l.points))
			<-turns
		})
	}
	group.Wait()
}
