package site

import (
	"slices"
	"strings"
	"sync"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/kernel"
)

const (
	// rawPrefix starts the name of the typedef that gives the types of a tracepoint's arguments.
	rawPrefix = "btf_trace_"
	// iteratorPrefix starts the name of the function that calls a tracepoint's callbacks.
	iteratorPrefix = "__traceiter_"
)

// rawTracepoints resolves rawtracepoint:[MODULE:]NAME.
func (s *Sites) rawTracepoints(r request) (Match, error) {
	q := query{name: r.rest}
	if module, name, inModule := strings.Cut(r.rest, ":"); inModule {
		q.module, q.name = kernel.ModuleName(module), name
	}
	if err := s.kernel.CheckTypes(); err != nil {
		return Match{}, err
	}
	names := []string{q.name}
	if wildcard.In(q.name) || q.module != "" {
		names = slices.DeleteFunc(s.rawTracepointNames(q), func(name string) bool { return !wildcard.Matches(q.name, name) })
	}
	match, iterators := Match{Method: "raw tracepoints"}, s.iterators(r, names)
	if len(iterators) > 0 {
		match.Method = "multi-kprobes at the tracepoints' iterators, since this kernel preempts raw tracepoints"
	}
	for _, name := range names {
		if proto := s.rawPrototype(rawPrefix + name); proto != nil {
			match.Sites = append(match.Sites, s.rawTracepointSite(name, proto, iterators))
		}
	}
	if len(match.Sites) == 0 {
		return Match{}, noMatch(r, func() string {
			all := s.rawTracepointNames(query{})
			if q.module != "" && slices.Contains(all, q.name) {
				return q.module + " is not its module, and a raw tracepoint has no group: rawtracepoint:" + q.name
			}
			return suggest("rawtracepoint:", q.name, all)
		})
	}
	return match, nil
}

// rawTracepointNames lists the tracepoints in a query's modules by looking for their iterators in kallsyms. Searching all
// of BTF for their typedefs takes several times as long.
func (s *Sites) rawTracepointNames(q query) (names []string) {
	table, err := s.kernel.Kallsyms()
	if err != nil {
		return nil
	}
	for _, function := range table.All() {
		if name, is := strings.CutPrefix(function.Name, iteratorPrefix); is && !strings.Contains(name, ".") && q.matchesModule(function.Module) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// rawPrototype returns the prototype of the named function, or of the named typedef for a function pointer. The
// first parameter is the tracepoint's private data, which probes do not see.
func (s *Sites) rawPrototype(name string) *btf.FuncProto {
	named, _ := s.kernel.Target().Types.Named(name)
	for _, typ := range named {
		if function, is := typ.(*btf.Func); is {
			typ = function.Type
		} else if pointer, is := btf.As[*btf.Pointer](typ); is {
			typ = pointer.Target
		}
		if proto, is := typ.(*btf.FuncProto); is && len(proto.Params) > 0 {
			return proto
		}
	}
	return nil
}

func (s *Sites) rawTracepointSite(name string, proto *btf.FuncProto, iterators map[string]function) *target.Site {
	return s.intern(siteKey{name: "rawtracepoint:" + name}, func() *target.Site {
		site := &target.Site{
			Name:    "rawtracepoint:" + name,
			Func:    name,
			Hook:    target.RawTracepoint,
			Foreign: wildcard.MatchesAny(foreignEvents, name),
			Attach:  target.Attachment{Symbol: name},
			Args: sync.OnceValue(func() (args []target.Arg) {
				for i, param := range s.withNames(name, proto).Params[1:] {
					args = append(args, target.Arg{Name: param.Name, Type: param.Type, Loc: target.Context(8 * int64(i))})
				}
				return args
			}),
		}
		if fn, found := iterators[name]; found {
			site.Hook, site.Iterator = target.MultiKprobe, true
			site.Attach = target.Attachment{Symbol: fn.Name, Module: fn.Module, Address: fn.Address}
			site.Args = sync.OnceValue(func() []target.Arg { return s.kernel.Target().Arch.EntryArgs(s.withNames(name, proto))[1:] })
		}
		return site
	})
}

// withNames returns a prototype like proto that also names the parameters, which the typedef does not. It takes
// that from one of the functions that the kernel generates for each tracepoint. If BTF has none, it returns proto.
func (s *Sites) withNames(tracepoint string, proto *btf.FuncProto) *btf.FuncProto {
	for _, prefix := range []string{iteratorPrefix, "__probestub_", "__bpf_trace_"} {
		if named := s.rawPrototype(prefix + tracepoint); named != nil && len(named.Params) == len(proto.Params) {
			return named
		}
	}
	return proto
}
