package provider

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/runtime/kernel"
	"gtr/runtime/wildcard"
)

// syscalls resolves syscall: and sysret: patterns.
func (s *Sites) syscalls(r request) (Match, error) {
	var match Match
	var classic *classicSyscalls
	if !r.listing {
		classic, match.Means = s.means.syscalls()
	}
	for _, call := range kernel.Syscalls(s.kernel.Target().Arch.Name) {
		if !wildcard.Matches(r.rest, call.Name) {
			continue
		}
		site := s.intern(siteKey{name: "syscall:" + call.Name}, func() *target.Site { return s.syscallSite(call, classic) })
		if r.kind.instead != "" {
			site = site.Return
		}
		match.Sites = append(match.Sites, site)
	}
	if len(match.Sites) == 0 {
		return Match{}, noMatch(r, s.syscallHint(r))
	}
	return match, nil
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

// syscallOfEntryPoint turns the kernel's own name for a call into strace's.
func syscallOfEntryPoint(name string) string {
	for _, prefix := range []string{"__x64_", "__arm64_", "sys_", "enter_", "exit_"} {
		if name != "exit_group" {
			name = strings.TrimPrefix(name, prefix)
		}
	}
	switch name {
	case "newstat", "newfstat", "newlstat", "newuname":
		return strings.TrimPrefix(name, "new")
	case "sendfile64":
		return "sendfile"
	case "umount":
		return "umount2"
	}
	return name
}

func (s *Sites) syscallSite(call kernel.Syscall, classic *classicSyscalls) *target.Site {
	arch := s.kernel.Target().Arch
	site := &target.Site{
		Name: "syscall:" + call.Name,
		Func: call.Name,
		Hook: target.Syscall,
		Call: target.SyscallInfo{Number: call.Number, Kind: syscallKind(call.Name), Classic: classic != nil},
		Args: sync.OnceValue(func() (args []target.Arg) {
			for i, param := range call.Params() {
				args = append(args, target.Arg{
					Name: param.Name,
					Type: s.syscallType(param.Type),
					User: true,
					Loc:  target.Location{Kind: target.InSyscallRegs, Offset: arch.SyscallArgs[i]},
				})
			}
			return args
		}),
	}
	pair(site, "sysret:"+call.Name, func() target.Arg {
		return target.Arg{Name: "ret", Type: s.syscallType("long"), User: true, Loc: target.Context(site.Call.ResultOffset())}
	})
	if classic != nil {
		site.Attach.ID, site.Return.Attach.ID = classic.enter, classic.exit
	}
	return site
}

func syscallKind(name string) target.SyscallKind {
	switch name {
	case "fork", "vfork", "clone", "clone3":
		return target.Forks
	case "execve", "execveat":
		return target.Execs
	case "rt_sigreturn":
		return target.Sigreturn
	case "exit", "exit_group":
		return target.NoReturn
	}
	return target.Ordinary
}

// syscallType needs BTF only for what a pointer points to, and does without
// where the kernel lacks the type.
func (s *Sites) syscallType(text string) btf.Type {
	name := strings.TrimPrefix(text, "const ")
	switch name {
	case "clockid_t", "timer_t", "mqd_t", "key_t", "key_serial_t", "rwf_t", "enum landlock_rule_type":
		return &btf.Int{Name: name, Size: 4, Encoding: btf.Signed}
	case "umode_t":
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

// typeOrNil parses a C type name that comes from the kernel, not from the user.
func (s *Sites) typeOrNil(text string) btf.Type {
	typ, _ := target.ParseType(withoutSuggestions{s.kernel.Target().Types}, text)
	return typ
}

// withoutSuggestions spares a failed lookup the walk over all types.
type withoutSuggestions struct{ target.Types }

func (withoutSuggestions) Names() []string { return nil }
