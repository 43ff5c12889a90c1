package tracee

import (
	"debug/elf"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/runtime/linux/sysdecode"
)

// CallsInProgress returns, for each thread of a process or a cgroup that is traced, a snapshot of the system call in
// which it sleeps. That is "" if the thread sleeps in none, or if gtr may not look into it.
func (t Target) CallsInProgress(native target.ABI, options target.ReadOptions) map[int]string {
	var tids []int
	switch {
	case t.Scope == object.Cgroup:
		tids = t.Cgroup.Threads()
	case t.FollowsProcess() && t.Process != nil:
		tids = t.Process.Threads(t.Scope == object.ProcessTree)
	}
	type found struct {
		tid  int
		call string
	}
	calls, results := make(map[int]string, len(tids)), make(chan found, len(tids))
	for _, tid := range tids {
		calls[tid] = ""
	}
	// Reading a process's memory takes its locks, and a process that hangs may hold those for ever.
	const patience = 2 * time.Second
	go func() {
		proc := openProcfs()
		listed, files := proc.lister(), newOpenFiles(proc, patience/2)
		for _, tid := range tids {
			results <- found{tid, captureCall(listed(tid), native, options, files)}
		}
	}()
	for range tids {
		select {
		case one := <-results:
			calls[one.tid] = one.call
		case <-time.After(patience):
			return calls
		}
	}
	return calls
}

// lister returns a function that converts a thread's id in gtr's namespace to its id as listed.
func (p *procfs) lister() func(tid int) int {
	if p.depth == 0 {
		return func(tid int) int { return tid }
	}
	// Sibling namespaces use the same ids as gtr's, so only the tasks of its own are candidates.
	own, _ := os.Readlink("/proc/self/ns/pid")
	listed := map[int]int{}
	for _, pid := range p.numberedEntries("/proc") {
		if namespace, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", pid)); namespace == own {
			for _, thread := range p.numberedEntries(fmt.Sprintf("/proc/%d/task", pid)) {
				listed[p.own(thread)] = thread
			}
		}
	}
	return func(tid int) int { return listed[tid] }
}

// captureCall takes a thread as listed. Its file "syscall" has the call's number, six arguments and two pointers if it
// sleeps in a call, and fewer words otherwise.
func captureCall(listed int, abi target.ABI, options target.ReadOptions, files *openFiles) string {
	folder := fmt.Sprint("/proc/", listed)
	text, _ := os.ReadFile(folder + "/syscall")
	words := strings.Fields(string(text))
	const wordsOfCall = 9
	// A thread that does the work of io_uring has a copy of its creator's registers, but no stack pointer.
	if len(words) != wordsOfCall || words[wordsOfCall-2] == "0x0" {
		return ""
	}
	program, err := elf.Open(folder + "/exe")
	if err == nil {
		defer func() { _ = program.Close() }()
		if program.Class == elf.ELFCLASS32 && abi != target.AMD64 {
			return ""
		} else if program.Class == elf.ELFCLASS32 {
			abi = target.I386
		}
	}
	memory, err := os.Open(folder + "/mem")
	if err != nil {
		return ""
	}
	defer func() { _ = memory.Close() }()
	thread := sysdecode.Thread{
		ABI: abi,
		Read: func(to []byte, address uint64) int {
			n, _ := memory.ReadAt(to, int64(address))
			return n
		},
		File: func(fd int) sysdecode.File { return files.describe(folder, fd) },
	}
	thread.Number, _ = strconv.Atoi(words[0])
	for i := range target.ResultRegister {
		thread.Registers[i], _ = strconv.ParseUint(words[1+i], 0, 64)
	}
	return thread.Capture(options)
}
