package space

import (
	"maps"
	"runtime"
	"slices"

	"gtr/compiler/object"
	"gtr/runtime/symbol"
	"gtr/runtime/unwind"
)

// tables keeps track of the unwind tables that are being made.
type tables struct {
	// Small files do not queue behind large ones: they are often those of a program
	// that has just started, and is about to be probed.
	small, large chan struct{}
	pending      map[object.Code]chan struct{} // each is closed when its table is stored
}

const largeCode = 4 << 20

// wantTables gives programs the table of each file so far, and of each to come.
func (s *Space) wantTables() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tables != nil {
		return
	}
	const mostAtOnce = 4
	turns := min(runtime.GOMAXPROCS(0), mostAtOnce)
	s.tables = &tables{make(chan struct{}, turns), make(chan struct{}, turns), map[object.Code]chan struct{}{}}
	for number, c := range s.codes {
		s.startTable(number, c.binary)
	}
}

func (s *Space) startTable(number object.Code, binary *symbol.Binary) {
	if s.tables == nil || binary == nil {
		return
	}
	turns, done := s.tables.small, make(chan struct{})
	for _, segment := range binary.Segments() {
		if segment.IsCode && segment.Size > largeCode {
			turns = s.tables.large
		}
	}
	s.tables.pending[number] = done
	s.background.Go(func() {
		defer close(done)
		turns <- struct{}{}
		defer func() { <-turns }()
		if s.ctx.Err() == nil {
			s.storeTable(number, unwind.Table(s.ctx, binary))
		}
	})
}

// storeTable stores all of a table or none. Programs count each stack that needs
// one that is not there.
func (s *Space) storeTable(number object.Code, table []unwind.Row) {
	nodes := unwind.Nodes(table)
	key := func(index int) uint64 { return uint64(number)<<32 | uint64(index) }
	for i := len(nodes) - 1; i >= 0 && s.ctx.Err() == nil; i-- {
		if s.programs.tables.Put(key(i), nodes[i][:]) != nil {
			for i++; i < len(nodes); i++ {
				_ = s.programs.tables.Delete(key(i))
			}
			return
		}
	}
}

func (s *Space) awaitTables() {
	var pending []chan struct{}
	s.mu.Lock()
	if s.tables != nil {
		pending = slices.Collect(maps.Values(s.tables.pending))
	}
	s.mu.Unlock()
	for _, done := range pending {
		<-done
	}
}
