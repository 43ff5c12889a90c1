package tracee

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// A procfs reads /proc, which may belong to a pid namespace above gtr's, and
// then lists tasks under other numbers than gtr uses. A file that cannot be read
// is of a task that has just ended.
type procfs struct {
	self  int // as listed
	depth int // of gtr's namespace below that of /proc
}

func openProcfs() procfs {
	ids := numbersAfter("NSpid:", "/proc/self/status")
	if len(ids) == 0 { // a kernel without pid namespaces
		return procfs{self: os.Getpid()}
	}
	return procfs{self: ids[0], depth: len(ids) - 1}
}

// OwnThreads returns gtr's.
func OwnThreads() []int {
	proc := openProcfs()
	return proc.threads(proc.self)
}

// children returns the live processes but gtr by their parents, all as listed.
func (p procfs) children() map[int][]int {
	children := map[int][]int{}
	for _, pid := range numberedEntries("/proc") {
		const state, parent, threads = 0, 1, 17
		fields := statOf(pid)
		if pid == p.self || len(fields) <= threads || fields[state] == "Z" && fields[threads] == "1" {
			continue
		}
		if ppid, err := strconv.Atoi(fields[parent]); err == nil {
			children[ppid] = append(children[ppid], pid)
		}
	}
	return children
}

// statOf returns the fields of a process's stat file that follow the command name, which may hold anything.
func statOf(pid int) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
}

// threads returns, by gtr's numbers, the threads of a process as listed.
func (p procfs) threads(pid int) []int {
	var tids []int
	for _, listed := range numberedEntries(fmt.Sprintf("/proc/%d/task", pid)) {
		if tid := p.own(listed); tid != 0 {
			tids = append(tids, tid)
		}
	}
	return tids
}

// own returns gtr's number for a task as listed, or 0.
func (p procfs) own(listed int) int {
	if p.depth == 0 {
		return listed
	}
	if ids := numbersAfter("NSpid:", fmt.Sprintf("/proc/%d/status", listed)); len(ids) > p.depth {
		return ids[p.depth]
	}
	return 0
}

// descendants returns those of a process, all as listed.
func (p procfs) descendants(pid int) []int {
	if pid == 0 { // it has ended; and to /proc, 0 is the parent of all
		return nil
	}
	children, family := p.children(), []int{pid}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
		delete(children, family[i]) // a reused pid can make a cycle
	}
	return family[1:]
}

func numberedEntries(folder string) []int {
	dir, err := os.Open(folder)
	if err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }()
	names, _ := dir.Readdirnames(0)
	return numbers(names)
}

// numbersAfter returns the numbers on the line of a file that starts with label.
func numbersAfter(label, path string) []int {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if rest, found := strings.CutPrefix(line, label); found {
			return numbers(strings.Fields(rest))
		}
	}
	return nil
}

// numbers returns those of the words that are positive numbers.
func numbers(words []string) []int {
	var all []int
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil && n > 0 {
			all = append(all, n)
		}
	}
	return all
}
