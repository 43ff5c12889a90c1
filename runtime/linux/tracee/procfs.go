package tracee

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/runtime/internal/shortage"
	"gtr/runtime/linux/kernel"
)

// A procfs reads /proc. That may belong to an outer pid namespace, and then lists tasks under
// other numbers than gtr uses. Here, "as listed" means a number in /proc. A file that is
// missing belongs to a task that has just ended.
type procfs struct {
	self  int // as listed
	depth int // of gtr's namespace below that of /proc
	// shortage is the first read that failed for lack of descriptors or memory. Such a failure
	// says nothing about the task, so the answers since then may be incomplete.
	shortage error
}

func openProcfs() *procfs {
	p := &procfs{self: os.Getpid()}
	// A kernel without pid namespaces has no such line.
	if ids := p.numbersAfter("NSpid:", "/proc/self/status"); len(ids) > 0 {
		p.self, p.depth = ids[0], len(ids)-1
	}
	return p
}

func (p *procfs) note(err error) { p.shortage = cmp.Or(p.shortage, shortage.Only(err)) }

// failure returns the error to report if any read so far has met a shortage, or nil.
func (p *procfs) failure(doing string) error {
	if p.shortage == nil {
		return nil
	}
	return kernel.Shortage(doing, p.shortage, "")
}

func (p *procfs) read(path string) string {
	text, err := shortage.ReadOptional(path)
	p.note(err)
	return text
}

// OwnThreads returns the ids of gtr's own threads.
func OwnThreads() []int {
	proc := openProcfs()
	return proc.threads(proc.self)
}

// ListedPID returns the pid under which /proc lists a process. It returns 0 for a thread's id, and
// for a process that has ended.
func ListedPID(pid int) int {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return 0
	}
	defer func() { _ = unix.Close(fd) }()
	return new(procfs).listed(fd)
}

// listed returns the pid, as listed, of the process behind a pidfd, or 0.
func (p *procfs) listed(pidfd int) int {
	return last(p.numbersAfter("Pid:", fmt.Sprint("/proc/self/fdinfo/", pidfd)))
}

// InnermostPID takes a process as listed, and returns its pid in its own pid namespace, or 0.
func InnermostPID(listed int) int {
	return last(new(procfs).numbersAfter("NSpid:", fmt.Sprintf("/proc/%d/status", listed)))
}

func last(ids []int) int {
	if len(ids) == 0 {
		return 0
	}
	return ids[len(ids)-1]
}

// children maps each parent to its child processes, leaving out gtr. All pids are as
// listed.
func (p *procfs) children(withZombies bool) map[int][]int {
	children := map[int][]int{}
	for _, pid := range p.numberedEntries("/proc") {
		const state, parent, threads = 0, 1, 17
		fields := p.stat(pid)
		if pid == p.self || len(fields) <= threads || !withZombies && fields[state] == "Z" && fields[threads] == "1" {
			continue
		}
		if ppid, err := strconv.Atoi(fields[parent]); err == nil {
			children[ppid] = append(children[ppid], pid)
		}
	}
	return children
}

// stat returns the fields of a process's stat file that follow the command name. The name is
// in parentheses and may contain any character, so the fields start after the last ")".
func (p *procfs) stat(pid int) []string { return p.statIn(fmt.Sprintf("/proc/%d", pid)) }

func (p *procfs) statIn(folder string) []string {
	text := p.read(folder + "/stat")
	return strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
}

// threads takes a process as listed, and returns its threads by their ids in gtr's namespace.
func (p *procfs) threads(pid int) []int {
	var tids []int
	for _, listed := range p.numberedEntries(fmt.Sprintf("/proc/%d/task", pid)) {
		if tid := p.own(listed); tid != 0 {
			tids = append(tids, tid)
		}
	}
	return tids
}

// own converts a task's id as listed to its id in gtr's namespace, or to 0 if it has none
// there.
func (p *procfs) own(listed int) int {
	if p.depth == 0 {
		return listed
	}
	if ids := p.numbersAfter("NSpid:", fmt.Sprintf("/proc/%d/status", listed)); len(ids) > p.depth {
		return ids[p.depth]
	}
	return 0
}

// descendants returns the descendants of a process. All pids are as listed.
func (p *procfs) descendants(pid int, withZombies bool) []int {
	if pid == 0 { // the process has ended, and in /proc, 0 is the ancestor of every process
		return nil
	}
	children, family := p.children(withZombies), []int{pid}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
		delete(children, family[i]) // a reused pid can make a cycle
	}
	return family[1:]
}

// numberedEntries returns those names in a folder that are positive numbers.
func (p *procfs) numberedEntries(folder string) []int {
	dir, err := os.Open(folder)
	if p.note(err); err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }()
	names, err := dir.Readdirnames(0)
	p.note(err)
	return numbers(names)
}

// numbersAfter returns the numbers on the line of a file that starts with label.
func (p *procfs) numbersAfter(label, path string) []int {
	for line := range strings.Lines(p.read(path)) {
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
