package workload

import (
	"errors"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Arena is the address of the memory that the steps faults and stores use.
const Arena = 0x20_0000_0000

// doPerfStep does the steps that cause known numbers of perf events.
func doPerfStep(name string, n []int64) error {
	switch name {
	case "faults": // faults=N touches N new pages of the Arena
		return inArena(int(n[0]), func(memory []byte) { touch(memory) })
	case "stores": // stores=W,R writes the Arena's first word W times, and reads it R times
		return inArena(1, func(memory []byte) {
			word := (*atomic.Uint64)(unsafe.Pointer(&memory[0]))
			for i := range n[0] {
				word.Store(uint64(i))
			}
			for range n[1] {
				word.Load()
			}
		})
	case "roams": // roams=N,K makes marker 0, then K page faults on each of N successive CPUs, then marker 1
		return faultAcrossCPUs(int(n[0]), int(n[1]))
	case "rally": // rally=N makes the markers from 0 to N-1 in two pinned threads that take turns
		return rally(uint32(n[0]))
	case "spin": // spin=MILLISECONDS of its own CPU time
		return inThreads(1, func() {
			for used := (unix.Timespec{}); time.Duration(used.Nano()).Milliseconds() < n[0]; {
				_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used)
			}
		})
	case "bigwrite": // bigwrite=MEGABYTES, in one call, to the file "written"
		return os.WriteFile("written", make([]byte, n[0]<<20), 0o644)
	}
	return errors.New("no such step")
}

func inArena(pages int, use func(memory []byte)) error {
	size := uintptr(pages * os.Getpagesize())
	start, err := unix.MmapPtr(-1, 0, unsafe.Add(nil, Arena), size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_FIXED_NOREPLACE)
	if err != nil {
		return err
	}
	memory := unsafe.Slice((*byte)(start), size)
	_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) // This fails only if the kernel has no huge pages.
	use(memory)
	return unix.MunmapPtr(start, size)
}

func touch(memory []byte) {
	for at := 0; at < len(memory); at += os.Getpagesize() {
		memory[at] = 1
	}
}

func faultAcrossCPUs(rounds, pages int) (err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	step := pages * os.Getpagesize()
	return errors.Join(inThreads(1, func() {
		err = inArena(rounds*pages, func(memory []byte) {
			rawMark(0)
			for round, cpu := 0, 0; round < rounds; round++ {
				for cpu++; !allowed.IsSet(cpu); {
					cpu = (cpu + 1) % (8 * int(unsafe.Sizeof(allowed)))
				}
				var one unix.CPUSet
				one.Set(cpu)
				_ = unix.SchedSetaffinity(0, &one)
				touch(memory[round*step:][:step])
			}
			rawMark(1)
		})
	}), err)
}

// rawMark makes a marker without telling Go's scheduler, which could otherwise make calls or switch threads.
func rawMark(value int64) { _, _, _ = unix.RawSyscall(unix.SYS_LSEEK, MarkerFD, uintptr(value), 0) }

func rally(count uint32) error {
	const futexWait, futexWake, spins = 128, 129, 20_000
	var next, players, asleep atomic.Uint32
	futex := func(operation, value uintptr) {
		_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&next)), operation, value, 0, 0, 0)
	}
	return inThreads(2, func() {
		for mine := players.Add(1) - 1; mine < count; mine += 2 {
			for spin := 0; next.Load() != mine; spin++ {
				if spin > spins {
					asleep.Add(1)
					futex(futexWait, uintptr(mine-1))
					asleep.Add(^uint32(0))
				}
			}
			rawMark(int64(mine))
			if next.Store(mine + 1); asleep.Load() > 0 {
				futex(futexWake, 1)
			}
		}
	})
}
