// Gen writes the generated files of the tree. Run it from the tree's root, as
// root, on a recent x86-64 kernel with CONFIG_FTRACE_SYSCALLS:
//
//	go run ./internal/gen
//
// Numbers come from golang.org/x/sys/unix, and the arguments of system calls
// from the running kernel's tracepoint formats.
package main

import (
	"errors"
	"fmt"
	"os"
)

func architectures() []string {
	return []string{"amd64", "arm64"}
}

func main() {
	err := writeSyscallTable("runtime/kernel/syscalls_table.go")
	for _, arch := range architectures() {
		err = errors.Join(err, writeLibrary("scripts/lib/linux/"+arch+".lua", arch))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "gen:", err)
		os.Exit(1)
	}
}
