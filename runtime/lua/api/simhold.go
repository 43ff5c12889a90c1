package api

import (
	"errors"
	"maps"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
	"gtr/runtime/value/event"
)

// A madeUpHolder is a thread that is inside a span with the option hold.
type madeUpHolder struct {
	// span is the outermost.
	span  *simulatedProbe
	depth int
	// events has nil in place of those that an inner call has dropped.
	events []*event.Event
}

// A holdMark is where a call began in its holder. The zero holdMark is for a span that does not hold.
type holdMark struct {
	holder       *madeUpHolder
	tid          int64
	depth, first int
}

// ownHolder returns the holder of the running probe's thread, or nil.
func (s *Simulation) ownHolder() *madeUpHolder {
	if strings.HasPrefix(s.header.site, "interval:") || strings.HasPrefix(s.header.site, "iter:") {
		return nil
	}
	return s.holders[s.header.tid]
}

// holderOf returns the holder of the task in an argument, or nil. A test's task has a tid, or else a pid.
func (s *Simulation) holderOf(L *lua.LState, n int) *madeUpHolder {
	task := vm.CheckTable(L, n)
	tid, given := vm.ToInt(vm.Field(task, "tid"))
	if !given {
		tid, _ = vm.ToInt(vm.Field(task, "pid"))
	}
	return s.holders[tid]
}

func (s *Simulation) holding(L *lua.LState) int {
	if s.firing == nil {
		return onlyInProbes("holding()")(L)
	}
	holder := s.ownHolder()
	if L.GetTop() > 0 {
		holder = s.holderOf(L, 1)
	}
	if holder == nil {
		return push(L, lua.LNil)
	}
	return push(L, vm.Int(int64(holder.depth)))
}

func (s *Simulation) emitFor(L *lua.LState) int {
	if s.firing == nil {
		return onlyInProbes(":emit_for()")(L)
	}
	record := object.Record{Kind: object.EventRecord, Event: checkSelf[emitter](L, "event").Event}
	e, err := s.source.encode(record, s.header, s.recordFrom(L.Get(3)))
	check(L, err)
	if holder := s.holderOf(L, 2); holder != nil {
		holder.events = append(holder.events, e)
	}
	return 0
}

// beginHold starts a call of a span in the running firing.
func (s *Simulation) beginHold(p *simulatedProbe) holdMark {
	if !p.hold {
		return holdMark{}
	}
	tid := s.header.tid
	if s.holders[tid] == nil {
		s.holders[tid] = &madeUpHolder{span: p}
	}
	holder := s.holders[tid]
	holder.depth++
	return holdMark{holder, tid, holder.depth - 1, len(holder.events)}
}

// endHold ends a call, given how one of the span's functions has ended.
func (s *Simulation) endHold(mark holdMark, result lua.LValue, err error) {
	holder := mark.holder
	if holder == nil || holder != s.holders[mark.tid] {
		return
	}
	if !lua.LVAsBool(result) && !errors.Is(err, session.ErrExit) {
		clear(holder.events[mark.first:])
	}
	if holder.depth = min(holder.depth, mark.depth); mark.depth == 0 {
		delete(s.holders, mark.tid)
		s.source.queue = append(s.source.queue, slices.DeleteFunc(holder.events, func(e *event.Event) bool { return e == nil })...)
	}
}

// detach turns a probe off, and drops what its open calls hold.
func (s *Simulation) detach(p *simulatedProbe) {
	p.detached = true
	maps.DeleteFunc(s.holders, func(_ int64, holder *madeUpHolder) bool { return holder.span == p })
}

// enterSpan runs the start of a span in the running firing, and reports whether the span takes the call.
func (s *Simulation) enterSpan(p *simulatedProbe, args ...lua.LValue) (span openSpan, taken bool, err error) {
	span = openSpan{start: s.source.now, args: args[0], saved: lua.LNil, mark: s.beginHold(p)}
	if p.enter != nil {
		span.saved, err = s.callProbe(p.enter, args...)
	}
	if taken = err == nil && span.saved != lua.LFalse; !taken {
		s.endHold(span.mark, lua.LFalse, err)
	}
	return span, taken, err
}

// leaveSpan runs a span's function in the running firing.
func (s *Simulation) leaveSpan(p *simulatedProbe, span openSpan, ret lua.LValue) error {
	s.returning = p.timesCalls()
	defer func() { s.returning = false }()
	result, err := s.callProbe(p.function, span.args, ret, vm.Int(s.source.now-span.start), span.saved)
	s.endHold(span.mark, result, err)
	return err
}

// nestHolds returns the probes in the order in which they run at a return.
func nestHolds(probes []*simulatedProbe, open map[*simulatedProbe]openSpan) []*simulatedProbe {
	return capture.NestHolds(probes, func(p *simulatedProbe) bool { return open[p].mark.holder != nil })
}
