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

const untraceable = "the kernel is built so that it cannot be traced"

// perilous functions run while RCU is off, or inside the tracing machinery.
// Some kernels list them as traceable, and hang when they are.
const perilous = `arch_cpu_idle* default_idle* rcu_* __rcu_read_* bpf_dispatcher_* migrate_disable migrate_enable`

// addCopies adds the entry, or the return, of every copy of some functions.
func (f *finder) addCopies(functions []function) error {
	wild := wildcard.In(f.name)
	for _, fn := range functions {
		name := qualified(fn.Module, fn.Name)
		// For one function, attaching tells sooner than reading the kernel's list.
		if (wild || len(functions) > 1) && !f.kernel.Traceable(fn.Symbol) {
			f.skip(name, untraceable)
			continue
		}
		if wild && !f.listing && matchesAny(perilous, fn.Name) {
			f.skip(name, "probing it can hang the kernel, so it must be named outright")
			continue
		}
		site, obstacle := f.siteAt(f.kind.entry()+":"+name, fn, len(functions))
		if obstacle != "" {
			f.skip(name, obstacle)
			continue
		}
		if f.kind.instead != "" {
			site = site.Return
		}
		f.match.Sites = append(f.match.Sites, site)
	}
	if !wildcard.In(f.rest) {
		f.match.Named = f.match.Sites
	}
	return f.addInlined(functions)
}

// siteAt returns the entry of one of some functions, or says why it cannot be probed.
func (f *finder) siteAt(name string, fn function, among int) (_ *target.Site, obstacle string) {
	key := siteKey{name: name, address: fn.Address}
	known := f.known[key]
	if known != nil && (known.Hook != target.Kprobe || !f.wantsReturn()) {
		return known, ""
	}
	hook, obstacle := f.chooseHook(fn, among)
	if obstacle != "" {
		return nil, obstacle
	}
	// A kretprobe misses returns, so an earlier probe's kprobe must not impose one.
	key.apart = known != nil && known.Hook != hook
	return f.intern(key, func() *target.Site {
		if hook == target.Trampoline && fn.Module != "" {
			f.kernel.DecodeEverywhere(fn.Name)
		}
		return f.entrySite(name, fn, hook)
	}), ""
}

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
		Session: hook == target.MultiKprobe && f.means.sessions(),
		Foreign: isForeignFunction(fn.source),
		Attach:  target.Attachment{Symbol: fn.Name, Module: fn.Module, Address: fn.Address},
		Args: sync.OnceValue(func() []target.Arg {
			if hook == target.Trampoline {
				return trampolineArgs(proto())
			}
			// A clone follows no calling convention.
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
	pair(site, f.kind.exit()+":"+qualified(fn.Module, fn.Name), func() target.Arg {
		if hook == target.Trampoline {
			return trampolineResult(proto())
		}
		return arch.ReturnValue(proto())
	})
	site.Return.Code.MayMissReturns = hook != target.Trampoline && !f.listing && !f.means.countsMisses()
	return site
}

func (s *Sites) whyUntyped(fn function) string {
	const remedy = "; the kernel's debug package, or --vmlinux FILE, has them"
	if lack, is := errors.AsType[*diag.MachineError](s.kernel.CheckTypes()); is {
		return lack.Problem + "; " + lack.Remedy
	}
	switch {
	case fn.isClone():
		return "the compiler made this copy, and may have dropped or changed some" + remedy
	case fn.twin:
		return "several functions have this name, and BTF does not say which it describes" + remedy
	}
	return "BTF does not describe it" + remedy
}

// prototype returns nil unless BTF is sure to mean this copy.
func (s *Sites) prototype(fn function) *btf.FuncProto {
	if fn.twin || fn.isClone() {
		return nil
	}
	return s.declaration(fn.Module, fn.Name)
}

// declaration returns the prototype that BTF has for a function of a module, or nil.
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
