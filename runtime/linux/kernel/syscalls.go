package kernel

import (
	"slices"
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

// A syscallRow is a row of the generated table. Architectures on which a call has the same parameters share a row.
type syscallRow struct {
	name, params string
	numbers      syscallNumbers
}

// syscallNumbers has a call's number on each architecture, or absent.
type syscallNumbers [3]int16

const absent = -1

// These index syscallNumbers. internal/gen writes the numbers in this order.
const (
	amd64Column = iota
	arm64Column
	i386Column
)

// syscallsIn returns the calls that have a number in a column. Placing each at the index of its number puts them in
// order without a sort.
func syscallsIn(column int) []Syscall {
	calls := make([]Syscall, 0, len(syscallRows))
	for i := range syscallRows {
		row := &syscallRows[i]
		if number := int(row.numbers[column]); number != absent {
			calls = append(calls, make([]Syscall, max(0, number+1-len(calls)))...)
			calls[number] = Syscall{number, row.name, row.params}
		}
	}
	return slices.DeleteFunc(calls, func(call Syscall) bool { return call.Name == "" })
}

// Syscalls returns the system calls of a GOARCH, by number.
func Syscalls(arch string) []Syscall {
	switch arch {
	case "amd64":
		return syscallsIn(amd64Column)
	case "arm64":
		return syscallsIn(arm64Column)
	}
	return nil
}

// CompatSyscalls returns the system calls of the 32-bit programs that run on a GOARCH, or nil
// if gtr has no table of them.
func CompatSyscalls(arch string) []Syscall {
	if arch == "amd64" {
		return syscallsIn(i386Column)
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
