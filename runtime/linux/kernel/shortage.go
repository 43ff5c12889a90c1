package kernel

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
	"gtr/runtime/internal/shortage"
)

// Shortage returns the error to report when descriptors or memory have run out, or nil if err
// has another cause. doing completes "cannot ...". lessMemory tells the user how to ask for
// less memory, and may be "".
func Shortage(doing string, err error, lessMemory string) *diag.MachineError {
	errno, _ := errors.AsType[unix.Errno](err)
	remedy, known := map[unix.Errno]string{
		unix.ENOMEM: cmp.Or(lessMemory, "free some memory, or raise this cgroup's limit"),
		unix.EMFILE: "raise the limit on open files (ulimit -n), or probe fewer sites",
		unix.ENFILE: "raise fs.file-max, or probe fewer sites",
	}[errno]
	if !known {
		return nil
	}
	return &diag.MachineError{Problem: fmt.Sprintf("cannot %s: %v", doing, errno), Remedy: remedy}
}

// readOptional returns the text of a file that a kernel may lack, in which case the text is "".
// It fails only for a shortage.
func readOptional(path string) (string, error) {
	text, err := shortage.ReadOptional(path)
	if err != nil {
		return "", Shortage("read "+path, err, "")
	}
	return text, nil
}

// CheckDescriptors fails if only a few descriptors are left. Some reads of /proc and of traced
// programs' files cannot report an error, and with so few they might fail unnoticed.
func CheckDescriptors() error {
	const spare = 16
	for range spare {
		fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
		if short := Shortage("keep enough files open", err, ""); short != nil {
			return short
		} else if err == nil {
			defer func() { _ = unix.Close(fd) }()
		}
	}
	return nil
}

// GrowDescriptorTable has the kernel make room for the descriptors of a large script. Otherwise it
// doubles the table each time that is full, from 64 entries on, and in a process with several
// threads it waits for an RCU grace period each time. This call waits for one too, but meanwhile
// other threads can use the entries that there already are.
func GrowDescriptorTable() {
	const last = 511
	// It fails under a lower limit on open files, and the table then grows as it is needed.
	if fd, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, last); err == nil {
		_ = unix.Close(fd)
	}
}

// AvailableMemory returns how many bytes the machine can give without swapping.
func AvailableMemory() (bytes int, known bool) {
	text, _ := os.ReadFile("/proc/meminfo")
	_, rest, _ := strings.Cut(string(text), "MemAvailable:")
	_, err := fmt.Sscan(rest, &bytes)
	return bytes << 10, err == nil
}
