package live

import (
	"errors"
	"slices"

	"gtr/compiler/object"
	"gtr/compiler/target"
)

// begin fires a batch's probes on self:begin, while its other probes are still off.
func (b *batch) begin() error {
	for i, probe := range b.probes {
		if probe.firesAt(target.AtBegin) {
			b.status.At(object.SwitchOffset(i)).Store(1)
		}
	}
	return b.fire(target.AtBegin)
}

// FireLast fires the probes on self:end.
func (s *Source) FireLast() (err error) {
	if !slices.ContainsFunc(s.Probes.all, func(p *Probe) bool { return p.firesAt(target.AtEnd) }) {
		return nil
	}
	for _, b := range s.Probes.batches {
		err = errors.Join(err, b.fire(target.AtEnd))
	}
	s.queue.catchUp()
	s.finalLosses.Store(new(s.kernelLosses(true)))
	return err
}

func (p *Probe) firesAt(moment target.Moment) bool {
	return slices.ContainsFunc(p.Sites, func(site *target.Site) bool { return site.Moment == moment })
}

func (b *batch) fire(moment target.Moment) (err error) {
	for _, l := range b.links {
		err = errors.Join(err, l.Fire(moment))
	}
	return err
}

// firesByItself reports whether a site fires without gtr's asking.
func firesByItself(site *target.Site) bool { return !site.Hook.Iterates() && site.Moment == 0 }
