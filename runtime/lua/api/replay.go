package api

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/linux/kernelmemory"
	"gtr/runtime/session"
	"gtr/runtime/session/replay"
	"gtr/runtime/site"
)

// A replayBackend ignores probes, and connects the script's events and samples to the recorded ones.
type replayBackend struct {
	source *replay.Source
	sites  *site.Sites
}

// Replay returns the backend for a recording. kernel.has_site answers from sites.
func Replay(source *replay.Source, sites *site.Sites) Backend { return replayBackend{source, sites} }

func (b replayBackend) Source() session.Source { return b.source }

func (b replayBackend) open(t *Tracer) {
	unrecorded := func(what string) lua.LGFunction {
		return func(L *lua.LState) int {
			return fail(L, callError("%s cannot be replayed: a recording holds only events and samples", what))
		}
	}
	defineClock(t.vm, func(L *lua.LState) int64 {
		run := b.source.Player.Run
		if run.WallStart == 0 {
			fail(L, callError("this recording does not say what time it was").WithHint("record with perf record -k monotonic"))
		}
		return run.WallStart - run.Start
	})
	t.defineKernelReads(func() (*kernelmemory.Reader, error) {
		return nil, callError("a read of the kernel in host code cannot be replayed: a recording holds only events and samples")
	})
	t.defineCodeReads(b.sites)
	define(t.vm, functions{
		"counter":         returning(t.newMethods(functions{"read": unrecorded("a counter")})),
		"object":          unrecorded("object()"),
		"target":          returning(pidOrNil(b.source.Player.Target)),
		"target_program":  returning(lua.LNil),
		"scoped":          returning(lua.LFalse),
		"kernel.has_site": hasSiteIn(b.sites),
	})
}

func (b replayBackend) newEvent(name string) *capture.Event { return b.source.Player.Event(name) }

// flush does nothing, since a recording has the events that the run has flushed.
func (b replayBackend) flush(*capture.Event) {}

func (b replayBackend) declare(_ *lua.LState, d *declaration) handle {
	if d.sample != nil {
		var sites []string
		for _, p := range d.patterns {
			sites = append(sites, p.text)
		}
		d.sample = b.source.Player.Sample(sites)
	}
	return handle{}
}

func (b replayBackend) handles() []handle { return nil }
