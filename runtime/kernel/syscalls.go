package kernel

import (
	"strings"
)

// A Syscall is one system call of a 64-bit process.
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
