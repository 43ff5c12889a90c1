package live

import (
	"slices"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/cli/output"
	"gtr/runtime/internal/parallel"
	"gtr/runtime/site"
)

// A link is the attachments of one program.
type link struct {
	*site.Links
	// program is nil for the perf events through which probes read a counter.
	program *object.Program
}

// points returns the script's sites that the link serves. gtr's own programs have none.
func (l link) points() []object.Point {
	if l.program == nil {
		return nil
	}
	return l.program.Points
}

func (l link) iterates() bool { return len(l.points()) > 0 && l.points()[0].Site.Hook.Iterates() }

func (in *installer) attach(b *batch, stopped <-chan struct{}) error {
	skips, total := newSkips(b.probes), 0
	for i, program := range b.loaded.Object.Programs {
		total += len(program.Points)
		if err := b.loaded.Programs[i].Err; err != nil && !skips.allowUnloaded(err) && !isClosed(stopped) {
			return err
		}
	}
	progress := in.Log.StartProgress("attaching:", total)
	err := in.attachPrograms(b, progress, site.AttachOptions{
		Skip:     func(refusal *site.PointError) bool { return skips.allow(refusal.Site, refusal.Reason) },
		Stop:     stopped,
		Declared: b.declared,
	})
	progress.End()
	if err == nil {
		err = skips.checkSomeLeft()
	}
	if err == nil {
		reportSkipped(in.Log, skips.list())
	}
	return err
}

func (in *installer) attachPrograms(b *batch, progress *output.Progress, options site.AttachOptions) error {
	for i, program := range b.loaded.Object.Programs {
		loaded := b.loaded.Programs[i]
		if isClosed(options.Stop) {
			return site.ErrStopped
		} else if loaded.Err != nil {
			continue
		}
		var points []site.Point
		for _, point := range program.Points {
			points = append(points, site.Point(point))
		}
		if options.Progress = progress.Part(len(points)); points == nil {
			points = []site.Point{site.RawTracepoint(program.RawTracepoint)}
		}
		links, err := in.Sites.Attach(loaded.Handle, points, options)
		if err != nil {
			return err
		}
		// An iterator or a probe on self:end may still have to run, and costs nothing meanwhile.
		made := link{links, program}
		if b.links = append(b.links, made); len(program.Points) > 0 && firesByItself(program.Points[0].Site) {
			in.halter.add(made)
		}
	}
	return nil
}

// declared returns the place of the batch's last probe at a site, and whether any of its
// probes there has the scope "system".
func (b *batch) declared(s *target.Site) (at diag.Span, system bool) {
	for _, probe := range b.probes {
		if slices.Contains(probe.Sites, s) {
			at, system = probe.At, system || probe.System
		}
	}
	return at, system
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// maxDetaching is how many programs are detached at once. Each waits for the kernel's
// grace periods, and waits that overlap share them.
const maxDetaching = 32

// detach takes links in the order in which they were made.
func detach(links []link, log *output.Log) {
	total := 0
	for _, l := range links {
		total += len(l.points())
	}
	progress := log.StartProgress("detaching:", total)
	defer progress.End()
	queues := detachQueues(links)
	_ = parallel.For(len(queues), maxDetaching, func(i int) error {
		for _, l := range queues[i] {
			// Even a close that fails has released its descriptor, so there is nothing to report.
			_ = l.Detach(progress.Part(len(l.points())))
		}
		return nil
	})
}

// detachQueues divides links into queues that can be detached at the same time. The raw
// tracepoints share the first, newest first. The kernel detaches those at once, except that it
// waits for grace periods if a tracepoint's oldest program goes while another stays.
func detachQueues(links []link) [][]link {
	queues := [][]link{nil}
	for _, l := range links {
		if l.RawTracepoint {
			queues[0] = append(queues[0], l)
		} else {
			queues = append(queues, []link{l})
		}
	}
	slices.Reverse(queues[0])
	return queues
}
