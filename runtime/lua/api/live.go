package api

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/linux/kernelmemory"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
	"gtr/runtime/session/live"
	"gtr/runtime/site"
)

// A liveBackend compiles the script's probes and attaches them in the kernel.
type liveBackend struct {
	*Tracer
	source *live.Source
	// captures is what the probes that wait for the next commit have captured.
	captures captureSet
}

// Live returns the backend for a real run.
func Live(source *live.Source) Backend { return &liveBackend{source: source} }

func (b *liveBackend) Source() session.Source { return b.source }

func (b *liveBackend) open(t *Tracer) {
	b.Tracer = t
	t.defineKernelReads(kernelmemory.Open)
	t.defineCodeReads(b.source.Sites)
	counterClass := t.counterClass()
	defineClock(t.vm, wallOffset(b.source.Clock))
	define(t.vm, functions{
		"counter": func(L *lua.LState) int {
			name := vm.CheckString(L, 1)
			made, err := b.source.Counters.Add(name)
			check(L, locate(err, vm.CallSite(L).Arg(1)))
			return push(L, newObject(counter{made, &capture.Counter{Name: name}}, counterClass))
		},
		"object": func(L *lua.LState) int {
			loaded, err := b.source.Objects.Load(vm.CheckString(L, 1))
			check(L, err)
			return push(L, t.mapsOf(loaded))
		},
		"target":          returning(pidOrNil(b.source.Target.PID())),
		"target_program":  returning(textOrNil(b.source.Target.Program())),
		"scoped":          returning(lua.LBool(b.source.Target.Scope != object.WholeSystem)),
		"kernel.has_site": hasSiteIn(b.source.Sites),

		"syscall.in_progress": b.callsInProgress,
	})
}

func (b *liveBackend) newEvent(name string) *capture.Event { return &capture.Event{Name: name} }

func (b *liveBackend) flush(event *capture.Event) { b.source.Flush(event) }

func (b *liveBackend) declare(L *lua.LState, d *declaration) handle {
	sites, named := b.resolve(L, d, d.patterns)
	var ends []*target.Site
	if d.between != nil {
		var namedEnds []*target.Site
		ends, namedEnds = b.resolve(L, d, d.between.to)
		named = append(named, namedEnds...)
	}
	if len(sites) == 0 || d.between != nil && len(ends) == 0 {
		return handle{}
	}
	probe, mayOverride := b.capture(L, d, len(sites)+len(ends))
	if mayOverride && b.source.Unsafe && !d.isSpan && d.sample == nil {
		sites, named = b.forOverride(L, sites, named)
	}
	probe.At, probe.Sites, probe.Span, probe.Sample, probe.System = vm.CallSite(L).Arg(1), sites, d.timesCalls(), d.sample, d.scope == "system"
	probe.MayNotReturn, probe.Hold, probe.Optional = d.mayNotReturn, d.hold, d.optional
	if probe.Unpaired = d.unpaired; d.unpaired && (d.between != nil || slices.ContainsFunc(sites, func(site *target.Site) bool { return !site.Hook.IsSyscall() })) {
		fail(L, badArgument(L, 3, "the option unpaired is only for system calls"))
	}
	if d.between != nil {
		b.addEnds(probe, ends)
	}
	probe.Declared, probe.Variables = b.declared, b.source.Sites.Variables()
	if d.scope == "" {
		b.warnIfForeign(probe.At, slices.DeleteFunc(slices.Clone(probe.Sites), probe.Between.EndsAnywhere))
	}
	watched := map[*lua.LFunction]bool{}
	for _, f := range d.functions() {
		b.watch(probe.At, *f, watched)
	}
	return b.handleOf(b.source.Probes.Add(probe, named))
}

func (b *liveBackend) handleOf(probe *live.Probe) handle {
	h := handle{number: probe.Number, name: probe.String(), detach: func() { b.source.Probes.Detach(probe) }}
	if probe.Iterates() {
		h.iterate = func(L *lua.LState) {
			if probe.IsDetached() {
				fail(L, callError("%s has been detached", h))
			} else if !probe.IsOn() {
				fail(L, callError("%s is not attached", h).
					WithHint("a probe is attached when the code that declares it has returned, and runs once then; its results are there in on_start"))
			}
			check(L, b.source.Iterate(probe))
		}
	}
	return h
}

func (b *liveBackend) handles() (all []handle) {
	for _, probe := range b.source.Probes.All() {
		all = append(all, b.handleOf(probe))
	}
	return all
}

// resolve returns the sites that the patterns match, without repeats. named has those that the script asked for by
// name, for which a failure to attach is an error.
func (b *liveBackend) resolve(L *lua.LState, d *declaration, patterns []pattern) (sites, named []*target.Site) {
	seen := map[*target.Site]bool{}
	options := site.Options{Span: d.timesCalls(), System: d.scope == "system", Need: site.Required, Among: len(patterns), SymbolsOnly: d.symbolsOnly}
	if d.optional {
		options.Need = site.Optional
	}
	for _, p := range patterns {
		match, err := b.source.Probes.Resolve(p.text, options)
		if d.optional && site.IsNoMatch(err) {
			b.log.Detail("%s is optional, and not on this kernel", p.text)
			continue
		}
		check(L, locate(err, p.at))
		for _, one := range match.Sites {
			if !seen[one] {
				seen[one], sites = true, append(sites, one)
			}
		}
		if !d.optional {
			named = append(named, match.Named...)
		}
	}
	return sites, named
}

func (b *liveBackend) warnIfForeign(at diag.Span, sites []*target.Site) {
	i := slices.IndexFunc(sites, func(site *target.Site) bool { return site.Foreign })
	if i >= 0 && b.source.Target.Scope != object.WholeSystem {
		b.log.Warn(diag.Errorf(at, "%s often fires in another task than the one it is about, and those firings are out of scope", sites[i].Name).
			WithHint(`give the probe {scope = "system"} and test traced(...), or {scope = "target"} if this is meant; or trace the whole system with -a`))
	}
}

func hasSiteIn(sites *site.Sites) lua.LGFunction {
	return func(L *lua.LState) int {
		_, err := sites.Resolve(vm.CheckString(L, 1), site.Options{})
		if !site.IsNoMatch(err) {
			check(L, locate(err, vm.CallSite(L).Arg(1)))
		}
		return push(L, lua.LBool(err == nil))
	}
}

func textOrNil(text string) lua.LValue {
	if text == "" {
		return lua.LNil
	}
	return lua.LString(text)
}

func pidOrNil(pid int) lua.LValue {
	if pid == 0 {
		return lua.LNil
	}
	return vm.Int(int64(pid))
}

// A counter is what counter() returns. Probes refer to it by decl.
type counter struct {
	*site.Counter
	decl *capture.Counter
}

func (c counter) captured() capture.Value { return c.decl }

func (t *Tracer) counterClass() *lua.LTable {
	text := func(c counter) string { return "counter: " + c.decl.Name }
	return classWithMethods(t, "counter", text, functions{"read": func(L *lua.LState) int {
		count, err := checkSelf[counter](L, "counter").Read()
		check(L, err)
		// The second result is there only if the count is an estimate.
		if L.Push(vm.Int(count.Value)); count.Share == 1 {
			return 1
		}
		L.Push(vm.Float(count.Share))
		return 2
	}})
}
