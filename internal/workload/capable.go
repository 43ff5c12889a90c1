package workload

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// execCapable executes a program with no capabilities except CAP_BPF and CAP_PERFMON, and CAP_SYS_NICE if sysNice
// is set.
func execCapable(argv []string, sysNice bool) error {
	path, err := exec.LookPath(argv[0])
	runtime.LockOSThread() // Each thread has its own bounding set.
	for capability := uintptr(0); capability <= unix.CAP_LAST_CAP && err == nil; capability++ {
		if capability != unix.CAP_BPF && capability != unix.CAP_PERFMON && (capability != unix.CAP_SYS_NICE || !sysNice) {
			err = unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		}
	}
	if err != nil {
		return err
	}
	return syscall.Exec(path, argv, os.Environ())
}
