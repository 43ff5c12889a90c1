package kernel

import (
	"strings"
)

// A Syscall is one system call.
type Syscall struct {
	Number int
	Name   string // as strace spells it
	params string // as C declares them
}

// A Param is one argument of a system call.
type Param struct {
	Name string
	Type string // C text
}

// Syscalls returns the system calls of a GOARCH, by number.
func Syscalls(arch string) []Syscall {
	switch arch {
	case "amd64":
		return amd64Syscalls()
	case "arm64":
		return arm64Syscalls()
	}
	return nil
}

// CompatSyscalls returns the system calls of the 32-bit programs that run on a GOARCH, or nil
// if gtr has no table of them.
func CompatSyscalls(arch string) []Syscall {
	if arch == "amd64" {
		return i386Syscalls()
	}
	return nil
}

// UnknownSyscall stands for every number that the tables lack.
func UnknownSyscall() Syscall {
	return Syscall{Name: "unknown", params: "long arg1, long arg2, long arg3, long arg4, long arg5, long arg6"}
}

// HasSameSignature reports whether two calls have the same name, and arguments of the same names and
// types.
func (s Syscall) HasSameSignature(other Syscall) bool {
	return s.Name == other.Name && s.params == other.params
}

// Params returns the call's arguments, in order.
func (s Syscall) Params() []Param {
	if s.params == "" {
		return nil
	}
	var params []Param
	for declaration := range strings.SplitSeq(s.params, ", ") {
		name := strings.LastIndexAny(declaration, " *") + 1
		params = append(params, Param{declaration[name:], strings.TrimSpace(declaration[:name])})
	}
	return params
}
