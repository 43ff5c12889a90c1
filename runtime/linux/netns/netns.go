// Package netns runs code in each of the machine's network namespaces.
//
// It imports only diag.
package netns

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
)

const ownPath = "/proc/thread-self/ns/net"

// Each calls do in gtr's own namespace, and then in each other one that has a thread in it or a
// name from "ip netns". It stops at the first error.
func Each(do func() error) error {
	// The goroutine is a new one because its thread must end with it, if that cannot get back.
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		own, err := os.Open(ownPath)
		if err != nil {
			result <- err
			return
		}
		defer func() { _ = own.Close() }()
		moved, err := visit(do)
		if !moved || unix.Setns(int(own.Fd()), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
		result <- err
	}()
	return <-result
}

func visit(do func() error) (moved bool, err error) {
	var stat unix.Stat_t
	if err = errors.Join(unix.Stat(ownPath, &stat), do()); err != nil {
		return false, err
	}
	device, seen := stat.Dev, map[uint64]bool{stat.Ino: true}
	threads, _ := filepath.Glob("/proc/[0-9]*/task/*") // Glob fails only for a bad pattern.
	named, _ := filepath.Glob("/run/netns/*")
	for i := range threads {
		threads[i] += "/ns/net"
	}
	for _, path := range append(threads, named...) {
		// A thread may have ended since it was listed.
		if unix.Stat(path, &stat) != nil || stat.Dev != device || seen[stat.Ino] {
			continue
		}
		namespace, err := os.Open(path)
		if err != nil {
			continue
		}
		err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		if _ = namespace.Close(); err != nil {
			return moved, &diag.MachineError{
				Problem: fmt.Sprintf("cannot enter the network namespace %s: %v", path, err), Remedy: "that needs CAP_SYS_ADMIN",
			}
		}
		if moved, seen[stat.Ino], err = true, true, do(); err != nil {
			return moved, err
		}
	}
	return moved, nil
}
