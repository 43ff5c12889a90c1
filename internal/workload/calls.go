package workload

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

func mark(value int64) { _, _ = unix.Seek(MarkerFD, value, 0) }

func markRange(from, to int64) {
	for value := from; value < to; value++ {
		mark(value)
	}
}

// inThreads does work in new threads, which it pins to the allowed CPUs in turn.
func inThreads(threads int, work func()) error {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	var cpus []int
	for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	var group sync.WaitGroup
	errs := make([]error, threads)
	for i := range threads {
		group.Go(func() {
			runtime.LockOSThread() // It is never unlocked, so the thread ends with the goroutine.
			var one unix.CPUSet
			one.Set(cpus[i%len(cpus)])
			errs[i] = unix.SchedSetaffinity(0, &one)
			work()
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

// otherThread returns the id of a thread that lives until the process ends, and is not the main thread.
func otherThread() int {
	ids := make(chan int)
	for {
		go func() {
			runtime.LockOSThread()
			ids <- unix.Gettid()
			select {}
		}()
		if id := <-ids; id != os.Getpid() {
			return id
		}
	}
}

// openAt calls openat without reading path in user space, so that its page stays untouched.
func openAt(path []byte) {
	cwd := unix.AT_FDCWD
	_, _, _ = unix.Syscall(unix.SYS_OPENAT, uintptr(cwd), uintptr(unsafe.Pointer(&path[0])), unix.O_RDONLY|unix.O_NOCTTY)
}

func openUntouched(path string) error {
	fd, err := unix.MemfdCreate("path", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	if _, err := unix.Write(fd, []byte(path+"\x00")); err != nil {
		return err
	}
	page, err := unix.Mmap(fd, 0, len(path)+1, unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	openAt(page)
	return nil
}
