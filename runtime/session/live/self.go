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
		if slices.ContainsFunc(probe.Sites, func(site *target.Site) bool { return site.Moment == target.AtBegin }) {
			b.status.At(object.SwitchOffset(i)).Store(1)
		}
	}
	return b.fire(target.AtBegin)
}

// end fires the probes on self:end, once all others have stopped.
func (p *Probes) end() (err error) {
	for _, b := range p.batches {
		err = errors.Join(err, b.fire(target.AtEnd))
	}
	return err
}

func (b *batch) fire(moment target.Moment) (err error) {
	for _, l := range b.links {
		err = errors.Join(err, l.Fire(moment))
	}
	return err
}

// firesByItself reports whether a site fires without gtr's asking.
func firesByItself(site *target.Site) bool { return !site.Hook.Iterates() && site.Moment == 0 }
