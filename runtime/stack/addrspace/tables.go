package addrspace

import (
	"maps"
	"runtime"
	"slices"

	"gtr/compiler/object"
	"gtr/runtime/stack/unwind"
)

// tables keeps track of the unwind tables that are being made.
type tables struct {
	// small and large are semaphores that limit how many tables are built at once. They are
	// separate so that a small file does not wait behind large ones: it often belongs to a
	// program that has just started and is about to be probed.
	small, large chan struct{}
	// urgent is for the files that are on stacks already. On a machine with many processes, hundreds
	// of files that never run may be ahead of them.
	urgent  chan struct{}
	pending map[object.Code]*pendingTable
}

type pendingTable struct {
	needed chan struct{} // receives when a stack has needed the table
	done   chan struct{} // is closed when the table is stored
}

// hurry lets a file's table go ahead of the others, if it is still waiting.
func (s *Space) hurry(c *code) {
	if s.tables != nil && s.tables.pending[c.number] != nil {
		select {
		case s.tables.pending[c.number].needed <- struct{}{}:
		default:
		}
	}
}

const largeCode = 4 << 20

// wantTables starts to build unwind tables, for the files known so far and for all later ones.
func (s *Space) wantTables(hasWalkers bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runtimes.lacksWalkers = s.runtimes.lacksWalkers || !hasWalkers
	if s.tables != nil {
		return
	}
	const maxAtOnce = 4
	slots := min(runtime.GOMAXPROCS(0), maxAtOnce)
	s.tables = &tables{make(chan struct{}, slots), make(chan struct{}, slots), make(chan struct{}, slots), map[object.Code]*pendingTable{}}
	for _, c := range s.codes {
		s.recognize(c)
		s.startTable(c)
	}
}

func (s *Space) startTable(c *code) {
	if s.tables == nil || c.binary == nil || c.nodes > 0 || s.tables.pending[c.number] != nil {
		return
	}
	slots, urgent := s.tables.small, s.tables.urgent
	table := &pendingTable{needed: make(chan struct{}, 1), done: make(chan struct{})}
	for _, segment := range c.segments {
		if segment.Size > largeCode {
			slots = s.tables.large
		}
	}
	s.tables.pending[c.number] = table
	binary := c.borrow()
	s.background.Go(func() {
		defer close(table.done)
		select {
		case slots <- struct{}{}:
		case <-table.needed:
			slots = urgent
			slots <- struct{}{}
		}
		defer func() { <-slots }()
		nodes := 0
		if s.ctx.Err() == nil {
			nodes = s.storeTable(c.number, unwind.Table(s.ctx, binary))
		}
		isGo := nodes > 0 && binary.HasGo()
		s.mu.Lock()
		defer s.mu.Unlock()
		if isGo {
			c.maker = madeByGo
		}
		c.nodes, c.readers = nodes, c.readers-1
		delete(s.tables.pending, c.number)
	})
}

func nodeKey(number object.Code, index int) uint64 { return uint64(number)<<32 | uint64(index) }

// storeTable stores a table in the kernel, and returns its number of nodes. The root is stored
// last, so that programs never see part of a table. If a store fails, it removes the rest and
// returns 0. Programs count each stack that needs a missing table.
func (s *Space) storeTable(number object.Code, table []unwind.Row) int {
	nodes := unwind.Nodes(table)
	for i := len(nodes) - 1; i >= 0 && s.ctx.Err() == nil; i-- {
		if s.programs.tables.Put(nodeKey(number, i), nodes[i][:]) != nil {
			s.deleteNodes(number, i+1, len(nodes))
			return 0
		}
	}
	return len(nodes)
}

func (s *Space) deleteNodes(number object.Code, from, to int) {
	for i := from; i < to && s.ctx.Err() == nil; i++ {
		_ = s.programs.tables.Delete(nodeKey(number, i))
	}
}

func (s *Space) awaitTables() {
	var pending []*pendingTable
	s.mu.Lock()
	if s.tables != nil {
		pending = slices.Collect(maps.Values(s.tables.pending))
	}
	s.mu.Unlock()
	for _, table := range pending {
		<-table.done
	}
}
