// Gen writes the generated files of the tree. Run it from the tree's root:
//
//	go run ./internal/gen LINUX_SOURCE OLDER_HEADERS...
//
// The numbers and arguments of system calls, and the names of their flags, come from that folder
// of Linux's source. The constants of the linux module come from golang.org/x/sys/unix. The constants of cdef's
// headers come from the C library's headers, and from the kernel's in all the folders.
package main

import (
	"fmt"
	"os"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: go run ./internal/gen LINUX_SOURCE OLDER_HEADERS...")
		os.Exit(2)
	}
	if err := generate(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "gen:", err)
		os.Exit(1)
	}
}

func generate(source string, older []string) error {
	tables, err := readSyscalls(source)
	if err != nil {
		return err
	}
	for _, arch := range []string{"amd64", "arm64"} {
		if err := writeLibrary("scripts/lib/linux/"+arch+".lua", arch, tables[arch]); err != nil {
			return err
		}
	}
	if err := writeGroups("runtime/linux/sysdecode/groups_table.go", source); err != nil {
		return err
	}
	if err := writeIncludes("compiler/cdef/headers.txt", append([]string{source}, older...), tables); err != nil {
		return err
	}
	return writeSyscallTable("runtime/linux/kernel/syscalls_table.go", tables)
}
