package site

import (
	"errors"
	"sync"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/binary/symbol"
	"gtr/runtime/internal/wildcard"
)

const (
	untraceable = "the kernel is built so that it cannot be traced"
	mayHang     = "probing it can hang the kernel"
)

// unsafeFunctions run while RCU is not watching, or inside the tracing machinery itself. Some kernels list them as
// traceable, but hang when they are probed, so a wildcard never matches them.
const unsafeFunctions = `arch_cpu_idle* default_idle* rcu_* __rcu_read_* bpf_dispatcher_* migrate_disable migrate_enable`

// addCopies adds a site for each of the functions, including their inlined copies. The site is the function's entry
// or its return, depending on the query's kind.
func (f *finder) addCopies(functions []function) error {
	wild := wildcard.In(f.name)
	for _, fn := range functions {
		name := f.nameOf(fn)
		// Reading the kernel's list of traceable functions is slow. For a single named function it is quicker to
		// try attaching, and to report the error then.
		if (wild || len(functions) > 1) && !f.kernel.Traceable(fn.Symbol) {
			f.skip(name, untraceable)
			continue
		}
		if wild && !f.listing && wildcard.MatchesAny(unsafeFunctions, fn.Name) {
			f.skip(name, mayHang+", so it must be named outright")
			continue
		}
		site, obstacle := f.siteAt(f.kind.entry()+":"+name, fn, choose(f.address != 0, f.Among, len(functions)))
		if obstacle != "" {
			f.skip(name, obstacle)
			continue
		}
		if f.kind.entryKind != "" {
			site = site.Return
		}
		f.match.Sites = append(f.match.Sites, site)
	}
	if !wildcard.In(f.rest) {
		f.match.Named = f.match.Sites
	}
	if f.address != 0 || f.SymbolsOnly {
		return nil
	}
	return f.addInlined(functions)
}

// siteAt returns the entry site of fn, or the reason why fn cannot be probed. among is the number of functions that
// the pattern matched, which affects the choice of hook.
func (f *finder) siteAt(name string, fn function, among int) (_ *target.Site, obstacle string) {
	key := siteKey{name: name, address: fn.Address}
	known := f.known[key]
	if known != nil && (!known.Hook.IsKprobe() || known.Hook.IsMultiLink() || !f.wantsReturn()) {
		return known, ""
	}
	hook, obstacle := f.chooseHook(fn, among)
	if obstacle != "" {
		return nil, obstacle
	}
	// An earlier probe may have chosen a plain kprobe because it needed only the entry. A kretprobe can miss
	// returns, so a probe that needs the return gets a second site if a better hook exists.
	key.apart = known != nil && known.Hook != hook
	return f.intern(key, func() *target.Site {
		if hook == target.Trampoline && fn.Module != "" {
			f.kernel.DecodeEverywhere(fn.Name)
		}
		return f.entrySite(name, fn, hook)
	}), ""
}

// entrySite makes the entry site of a function, together with its return site. The arguments are worked out on
// first use, because a wildcard may match thousands of functions whose arguments no probe reads.
func (f *finder) entrySite(name string, fn function, hook target.Hook) *target.Site {
	arch, debug := f.kernel.Target().Arch, f.debugOf(fn.Module)
	proto := sync.OnceValue(func() *btf.FuncProto {
		if proto := f.prototype(fn); proto != nil || debug == nil || fn.isClone() {
			return proto
		}
		return debug.Prototype(fn.Address)
	})
	site := &target.Site{
		Name:    name,
		Func:    fn.source,
		Hook:    hook,
		Session: hook == target.MultiKprobe && f.support.sessions(),
		Foreign: wildcard.MatchesAny(foreignFunctions, fn.source),
		Attach:  target.Attachment{Symbol: fn.Name, Module: fn.Module, Address: fn.Address},
		Args: sync.OnceValue(func() []target.Arg {
			if hook == target.Trampoline {
				return trampolineArgs(proto())
			}
			// The compiler may drop or change a clone's parameters, so only DWARF can say where they are.
			if fn.isClone() && debug != nil {
				if args, found := debug.Parameters(fn.Address); found {
					return args
				}
			}
			args := arch.EntryArgs(proto())
			if proto() == nil {
				args[0].WhyUntyped = f.whyUntyped(fn)
			}
			return args
		}),
	}
	pair(site, f.kind.exit()+":"+f.nameOf(fn), func() target.Arg {
		if hook == target.Trampoline {
			return trampolineResult(proto())
		}
		return arch.ReturnValue(proto())
	})
	site.Return.Code.MayMissReturns = hook != target.Trampoline && !f.listing && !f.support.countsMisses()
	return site
}

// whyUntyped explains to the user why a function's arguments have no names or types.
func (s *Sites) whyUntyped(fn function) string {
	const remedy = "; the kernel's debug package, or --vmlinux FILE, has them"
	if unsupported, is := errors.AsType[*diag.MachineError](s.kernel.CheckTypes()); is {
		return unsupported.Problem + "; " + unsupported.Remedy
	}
	switch {
	case fn.isClone():
		return "the compiler made this copy, and may have dropped or changed some" + remedy
	case fn.ambiguous:
		return "several functions have this name, and BTF does not say which it describes" + remedy
	}
	return "BTF does not describe it" + remedy
}

// prototype returns a function's BTF prototype, or nil if that might not describe this copy. BTF identifies
// functions by name alone, so it is unreliable for clones and for functions that share a name.
func (s *Sites) prototype(fn function) *btf.FuncProto {
	if fn.ambiguous || fn.isClone() {
		return nil
	}
	return s.declaration(fn.Module, fn.Name)
}

// declaration returns the prototype that BTF has for a function of a module. It returns nil if BTF has no function
// of that name, or more than one.
func (s *Sites) declaration(module, name string) (proto *btf.FuncProto) {
	named, _ := s.kernel.TypesIn(module, name)
	for _, typ := range named {
		if declared, isFunc := typ.(*btf.Func); isFunc {
			if proto != nil {
				return nil
			}
			proto, _ = declared.Type.(*btf.FuncProto)
		}
	}
	return proto
}

func (f *finder) debugOf(module string) *symbol.Debug {
	for _, file := range f.debug {
		if file.Module == module {
			return file.Debug
		}
	}
	return nil
}
