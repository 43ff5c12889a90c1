package site

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/bpftrace/probename"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/sysdecode"
)

// syscalls resolves syscall: and sysret: patterns.
func (s *Sites) syscalls(r request) (Match, error) {
	var match Match
	via := syscallMethod{SyscallHook: target.RawSyscalls()}
	if !r.listing {
		via = s.support.syscalls()
	}
	match.Method = via.text
	for _, call := range s.syscallTable() {
		if !wildcard.Matches(r.rest, call.Name) || call.info.Kind == target.Unknown && r.rest != "*" && r.rest != call.Name {
			continue
		}
		key := siteKey{name: "syscall:" + call.Name, apart: call.info.Callers == target.Compat}
		site := s.intern(key, func() *target.Site { return s.syscallSite(call, via) })
		if r.kind.entryKind != "" {
			site = site.Return
		}
		match.Sites = append(match.Sites, site)
	}
	if len(match.Sites) == 0 {
		return Match{}, noMatch(r, func() string { return s.syscallHint(r) })
	}
	return match, nil
}

// A syscall has what is needed to make the site of one system call.
type syscall struct {
	kernel.Syscall
	info target.SyscallInfo
}

// makeSyscallTable returns every system call that can be a site. First come the calls of 64-bit programs. A 32-bit call
// with the same name and arguments shares that entry, and the other 32-bit calls follow. The last entry stands for
// all unknown numbers.
func (s *Sites) makeSyscallTable() (table []syscall) {
	arch, byName := s.kernel.Target().Arch.Name, map[string]int{}
	var known [2][]int
	for i, call := range kernel.Syscalls(arch) {
		table = append(table, syscall{call, target.SyscallInfo{Number: call.Number, Kind: syscallKind(call.Name)}})
		known[0], byName[call.Name] = append(known[0], call.Number), i
	}
	for _, call := range kernel.CompatSyscalls(arch) {
		known[1] = append(known[1], call.Number)
		if twin := &table[byName[call.Name]]; twin.HasSameSignature(call) {
			twin.info.Callers, twin.info.CompatNumber = target.Both, call.Number
		} else {
			table = append(table, syscall{call, target.SyscallInfo{CompatNumber: call.Number, Callers: target.Compat, Kind: syscallKind(call.Name)}})
		}
	}
	return append(table, syscall{kernel.UnknownSyscall(), target.SyscallInfo{Callers: target.Both, Kind: target.Unknown, Known: &known}})
}

func (s *Sites) syscallHint(r request) string {
	arch := s.kernel.Target().Arch.Name
	names := syscallNames(arch)
	if name := syscallOfEntryPoint(r.rest); slices.Contains(names, name) {
		return offer(r.kind.name+":", []string{name})
	}
	hint := suggest(r.kind.name+":", r.rest, names)
	if slices.Contains(syscallNames("amd64"), r.rest) {
		return strings.TrimSuffix(fmt.Sprintf("%s has no %s system call; %s", arch, r.rest, hint), "; ")
	}
	return hint
}

func syscallNames(arch string) []string {
	var names []string
	for _, call := range kernel.Syscalls(arch) {
		names = append(names, call.Name)
	}
	return names
}

// syscallOfEntryPoint turns the name of a kernel function or tracepoint, such as __x64_sys_newfstat, into the name
// that strace uses for the call.
func syscallOfEntryPoint(name string) string {
	for _, prefix := range []string{"__x64_", "__arm64_", "sys_", "enter_", "exit_"} {
		if name != "exit_group" {
			name = strings.TrimPrefix(name, prefix)
		}
	}
	return probename.Syscall(name)
}

func (s *Sites) syscallSite(call syscall, via syscallMethod) *target.Site {
	call.info.Via, call.info.Reads = via.SyscallHook, sysdecode.Reads
	site := &target.Site{
		Name: "syscall:" + call.Name,
		Func: call.Name,
		Hook: target.Syscall,
		Call: call.info,
		Args: sync.OnceValue(func() []target.Arg { return s.syscallArgs(call) }),
	}
	pair(site, "sysret:"+call.Name, func() target.Arg {
		return target.Arg{Name: "ret", Type: s.syscallType("long"), User: true, Loc: target.Context(via.ResultOffset)}
	})
	site.Attach.ID, site.Return.Attach.ID = via.enterID, via.exitID
	return site
}

func (s *Sites) syscallArgs(call syscall) (args []target.Arg) {
	compatIndex := 0
	for i, param := range call.Params() {
		typ, widening := s.syscallType(param.Type), target.ZeroExtended
		switch scalar, _ := types.ScalarOf(typ); {
		case call.info.Callers != target.Native && slices.Contains([]string{"loff_t", "u64", "__u64"}, param.Type):
			widening = target.Joined
		case scalar.Signed && scalar.Size == types.WordSize:
			widening = target.SignExtended
		}
		args = append(args, target.Arg{Name: param.Name, Type: typ, User: true, Loc: s.kernel.Target().Arch.SyscallArgument(i, compatIndex, widening)})
		if compatIndex++; widening == target.Joined {
			compatIndex++
		}
	}
	return args
}

func syscallKind(name string) target.SyscallKind {
	switch name {
	case "fork", "vfork", "clone", "clone3":
		return target.Forks
	case "execve", "execveat":
		return target.Execs
	case "rt_sigreturn", "sigreturn":
		return target.Sigreturn
	case "exit", "exit_group":
		return target.NoReturn
	}
	return target.Ordinary
}

// syscallType returns the type of a system call's argument. Integer types are known without BTF. A pointer to a
// type that the kernel's BTF lacks becomes a void pointer.
func (s *Sites) syscallType(text string) btf.Type {
	name := strings.TrimPrefix(text, "const ")
	switch name {
	case "clockid_t", "timer_t", "mqd_t", "key_t", "key_serial_t", "rwf_t", "enum landlock_rule_type":
		return &btf.Int{Name: name, Size: 4, Encoding: btf.Signed}
	case "umode_t", "old_uid_t", "old_gid_t":
		return &btf.Int{Name: name, Size: 2}
	case "qid_t":
		return &btf.Int{Name: name, Size: 4}
	case "aio_context_t":
		return &btf.Int{Name: name, Size: 8}
	}
	if typ := s.typeOrNil(text); typ != nil {
		return typ
	}
	return &btf.Pointer{Target: &btf.Void{}}
}

// typeOrNil parses a C type name that comes from the kernel, and returns nil if it is unknown. The user did not
// write the name, so no error is reported.
func (s *Sites) typeOrNil(text string) btf.Type {
	typ, _ := target.ParseType(withoutSuggestions{s.kernel.Target().Types}, text)
	return typ
}

// withoutSuggestions hides the list of type names. A failed lookup would otherwise search all of them for a similar
// spelling, which is slow.
type withoutSuggestions struct{ target.Types }

func (withoutSuggestions) Names() []string { return nil }
