package host

import (
	"cmp"
	"slices"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/cdef"
	"gtr/compiler/target"
	"gtr/dsl/bpftrace"
	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/tracee"
	"gtr/runtime/site"
)

// Translate returns a bpftrace script as Lua, for the kernel and the target of a live host. readHeader may be nil.
func (h *Host) Translate(file *diag.File, readHeader cdef.HeaderReader, options bpftrace.Options) (*diag.File, error) {
	k := h.config.Kernel
	m := &machine{kernel: k, sites: h.Live.Sites, readHeader: readHeader, declared: cdef.NewScope(k.Target().Arch, k.Target().Types)}
	result, err := bpftrace.Translate(file, m, options)
	for _, warning := range result.Warnings {
		if !options.NoWarnings {
			h.Log.Printf("gtr: warning: %v", warning)
		}
	}
	return result.File, err
}

// A machine answers the translator's questions as the compiler will answer them for the translation.
type machine struct {
	kernel     *kernel.Kernel
	sites      *site.Sites
	declared   *cdef.Scope
	readHeader cdef.HeaderReader
	types      map[typeKey]foundType
	enums      map[string]*btf.Enum
}

type typeKey struct {
	in   target.Types
	name string
}

type foundType struct {
	typ btf.Type
	err error
}

func (m *machine) Declare(c *diag.File) (headers []*diag.File, err error) {
	read := func(name string, isQuoted bool, from *diag.File) (header *diag.File) {
		if m.readHeader != nil {
			if header = m.readHeader(name, isQuoted, from); header != nil {
				headers = append(headers, header)
			}
		}
		return header
	}
	if m.declared, _, err = m.declared.Reading(read).Declare(diag.Span{File: c, End: len(c.Text)}); err != nil {
		return nil, err
	}
	if missing := m.declared.MissingHeaders(); len(missing) > 0 {
		return nil, diag.Errorf(missing[0], "gtr cannot stand in for the header %s", missing[0].Text()).
			WithHint("copy the definitions that the script needs into it")
	}
	return headers, nil
}

func (m *machine) Macro(name string) (string, bool) { return m.declared.Macro(name) }

func (m *machine) Enumerator(name string) (int64, bool, error) {
	return m.declared.Over(m.kernel.Target().Types).Enumerator(name)
}

func (m *machine) EnumOf(name string) (enum *btf.Enum, err error) {
	if enum, _, isDeclared := m.declared.Enumerator(name); isDeclared {
		return enum, nil
	}
	// Each search decodes the type anew, and the translator compares enums by identity.
	if m.enums[name] == nil {
		if enum, err = m.kernel.EnumOf(name); enum == nil {
			return nil, err
		} else if m.enums == nil {
			m.enums = map[string]*btf.Enum{}
		}
		for _, constant := range enum.Values {
			m.enums[constant.Name] = enum
		}
	}
	return m.enums[name], nil
}

func (m *machine) Arch() string { return m.kernel.Target().Arch.Name }

func (m *machine) Syscalls() (names []string) {
	for _, call := range kernel.Syscalls(m.Arch()) {
		names = append(names, call.Name)
	}
	return names
}

func (m *machine) Sites(pattern string) (sites []bpftrace.Site, miss, err error) {
	match, err := m.sites.Resolve(pattern, site.Options{SymbolsOnly: true, Need: site.Optional})
	if site.IsNoMatch(err) {
		return nil, err, nil
	}
	for _, s := range slices.DeleteFunc(match.Sites, func(s *target.Site) bool { return s.Hook.IsSyscall() && s.Call.IsRare() }) {
		sites = append(sites, machineSite{m, s})
	}
	return sites, nil, err
}

func (m *machine) CgroupID(path string) (uint64, error) {
	group, err := tracee.OpenCgroup(path)
	if err != nil {
		return 0, err
	}
	defer group.Close()
	return group.ID(), nil
}

type machineSite struct {
	*machine
	site *target.Site
}

func (s machineSite) Name() string { return s.site.Name }

func (s machineSite) SyscallNumber() int { return s.site.Call.Number }

func (s machineSite) Result() btf.Type { return s.site.Result().Type }

func (s machineSite) Args() (args []bpftrace.Arg) {
	entry := s.site
	if entry.Entry != nil {
		entry = entry.Entry
	}
	for _, arg := range entry.Args() {
		args = append(args, bpftrace.Arg{Name: arg.Name, Type: arg.Type, IsCommon: arg.Unnumbered})
	}
	return args
}

func (s machineSite) Type(name string) (btf.Type, error) {
	key := typeKey{s.site.Types, name}
	found, known := s.types[key]
	if !known {
		if s.types == nil {
			s.types = map[typeKey]foundType{}
		}
		for _, in := range s.declared.Sources(s.site.Types, s.kernel.Target().Types) {
			typ, err := target.ParseType(in, name)
			if err == nil {
				found = foundType{typ: typ}
				break
			}
			found.err = cmp.Or(found.err, err)
		}
		s.types[key] = found
	}
	return found.typ, found.err
}

func (s machineSite) VariableSize(name string) (int, error) {
	variable, err := s.sites.Variables().Variable(s.site, name)
	if err != nil {
		return 0, err
	}
	return int(variable.Size), nil
}
