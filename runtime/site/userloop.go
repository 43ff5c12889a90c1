package site

import (
	"gtr/compiler/target"
	"gtr/runtime/binary/probepoint"
)

// placeLoop handles a site that is also the start of a loop. It adds probes on the loop's jumps
// and exits, by which the program can tell a real firing from another iteration.
func (f *userFinder) placeLoop(entry *target.Site, find func() (probepoint.Loop, error)) {
	if f.listing {
		return
	}
	loop, err := find()
	if err != nil {
		f.notice("%s is the head of a loop, and fires at each turn: %v", entry.Name, err)
	}
	part := func(addresses []uint64) *target.Site {
		if len(addresses) == 0 {
			return nil
		}
		site := &target.Site{Name: "the loop at " + entry.Name, Hook: entry.Hook, Attach: entry.Attach}
		site.Attach.Offsets = f.offsets(addresses...)
		return site
	}
	entry.LoopJumps, entry.LoopExits = part(loop.Jumps), part(loop.Exits)
}
