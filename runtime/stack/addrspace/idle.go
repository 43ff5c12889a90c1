package addrspace

import (
	"container/list"
	"time"

	"gtr/compiler/object"
)

// idleCodes lists the codes whose files are closed, oldest first. They keep their numbers and
// unwind tables for a while. So a program that runs again has complete stacks from its first
// instruction, and its frames are the same map keys as before.
type idleCodes struct {
	codes list.List
	nodes int
	// keptKeys counts the codes that have left the list, but still have their keys in the
	// kernel.
	keptKeys int
}

// The bounds on idle codes, and on the kernel's memory for their tables.
const (
	maxIdle      = 4096
	maxIdleNodes = 32 << 20 / 1024
)

func (i *idleCodes) add(c *code) {
	if c.used = time.Now(); !c.pinned {
		c.idle, i.nodes = i.codes.PushBack(c), i.nodes+c.nodes
	}
}

func (i *idleCodes) remove(c *code) {
	if c.idle != nil {
		i.codes.Remove(c.idle)
		c.idle, i.nodes = nil, i.nodes-c.nodes
	}
}

// trimIdle forgets the codes that exceed the bounds, and those of deleted or overwritten
// files. It spares the most recent ones, because a process that was forked just as its parent
// ended may still turn up and use them.
func (s *Space) trimIdle(now time.Time) {
	for e := s.idle.codes.Front(); e != nil; {
		c := e.Value.(*code)
		if e = e.Next(); now.Sub(c.used) < sweepPeriod {
			return
		}
		if c.deleted || c.overwritten || s.idle.codes.Len() > maxIdle || s.idle.nodes > maxIdleNodes {
			s.forget(c)
		}
	}
}

// forget deletes a code's unwind table, and keeps only what results need. That is the names of
// its frames and, while there is room, its number, so that the file has the same frames if it
// runs again.
func (s *Space) forget(c *code) {
	s.idle.remove(c)
	s.deleteNodes(c.number, 0, c.nodes)
	c.nodes = 0
	if s.runtimes.builds[c.number] != nil {
		delete(s.runtimes.builds, c.number)
		s.deleteRuntime(uint64(c.number.Frame(0)))
	}
	if c.places != nil && !c.deleted && !c.overwritten && (c.keepsKey || s.idle.keptKeys < object.MaxKeys/2) {
		if !c.keepsKey {
			c.keepsKey, s.idle.keptKeys = true, s.idle.keptKeys+1
		}
		return
	}
	if s.programs.forget(c.key, c.number); c.places == nil {
		delete(s.codes, c.number)
	}
}
