// Package workload is a program for tests to trace, whose calls are known exactly.
//
// Its arguments are steps, done in order. A step is NAME or NAME=A,B,..., and
// some are followed by steps of their own in square brackets:
//
//	workload spawn [ await=go calls=10 ] threads=4,1000 wait
//
// A marker is the call lseek(MarkerFD, value, 0). It always fails, and nothing else makes it, so a test can count
// markers exactly. The package imports nothing of gtr.
package workload

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// MarkerFD is the descriptor in every marker.
const MarkerFD = 7777

// timeLimit ends a workload that a failed test has left behind.
const timeLimit = 5 * time.Minute

// Main runs the steps in os.Args.
func Main() {
	time.AfterFunc(timeLimit, func() { os.Exit(99) })
	var w workload
	for words := os.Args[1:]; len(words) > 0; {
		name, text, _ := strings.Cut(words[0], "=")
		s := step{name: name, text: text}
		s.inner, words = bracketed(words[1:])
		if err := w.do(s); err != nil {
			fmt.Fprintf(os.Stderr, "workload: %s: %v\n", name, err)
			os.Exit(98)
		}
	}
}

type workload struct{ children []*exec.Cmd }

type step struct {
	name, text string
	inner      []string
}

func bracketed(words []string) (inner, rest []string) {
	depth := 0
	for i, word := range words {
		switch word {
		case "[":
			depth++
		case "]":
			if depth--; depth == 0 {
				return words[1:i], words[i+1:]
			}
		}
		if depth == 0 {
			break
		}
	}
	return nil, words
}

func (w *workload) do(s step) error {
	switch s.name {
	case "pid": // pid=FILE writes the process's id
		return publish(s.text, os.Getpid())
	case "tid": // tid=FILE writes the id of a thread that is not the first
		return publish(s.text, otherThread())
	case "await": // await=FILE waits until it exists
		for !exists(s.text) {
			time.Sleep(5 * time.Millisecond)
		}
	case "noise": // noise=FILE makes markers until it exists
		for !exists(s.text) {
			markRange(0, 100)
			time.Sleep(200 * time.Microsecond)
		}
	case "open": // open=PATH, in which \0 is a NUL
		openAt(unescape(s.text + `\0`))
	case "write": // write=TEXT to MarkerFD, likewise
		_, _ = syscall.Write(MarkerFD, unescape(s.text))
	case "stay": // keeps the later steps in one thread, from which Go may otherwise move them at any time
		runtime.LockOSThread()
	case "print": // print=TEXT
		fmt.Println(s.text)
	case "exec": // becomes a workload with the inner steps
		self, err := exec.LookPath(os.Args[0])
		if err != nil {
			return err
		}
		return syscall.Exec(self, append(os.Args[:1:1], s.inner...), os.Environ())
	case "capable": // capable[=sys_nice] [ PROGRAM... ]
		return execCapable(s.inner, s.text == "sys_nice")
	case "untouched": // untouched=PATH opens it from a page that is not mapped in yet
		return openUntouched(s.text)
	case "spawn":
		child := exec.Command(os.Args[0], s.inner...)
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		w.children = append(w.children, child)
		return child.Start()
	case "wait": // for the children
		for _, child := range w.children {
			if err := child.Wait(); err != nil {
				return err
			}
		}
		w.children = nil
	default:
		return doNumeric(s)
	}
	return nil
}

func doNumeric(s step) error {
	var n []int64
	for word := range strings.SplitSeq(s.text, ",") {
		value, err := strconv.ParseInt(word, 0, 64)
		if err != nil {
			return err
		}
		n = append(n, value)
	}
	switch s.name {
	case "values": // values=A,B,... makes a marker of each
		for _, value := range n {
			mark(value)
		}
	case "calls": // calls=N makes the markers from 0 to N-1
		markRange(0, n[0])
	case "threads": // threads=T,N does calls=N in each of T new threads, on all CPUs
		return inThreads(int(n[0]), func() { markRange(0, n[1]) })
	case "renames": // renames=N tries N times on each CPU to rename 4095 a's to 4095 b's
		from, to := strings.Repeat("a", 4095), strings.Repeat("b", 4095)
		return inThreads(runtime.NumCPU(), func() {
			for range n[0] {
				_ = unix.Renameat2(MarkerFD, from, MarkerFD, to, 0)
			}
		})
	case "exhausted": // exhausted=N [ PROGRAM... ] has memory for only N-1 maps, programs and links
		return runIntercepted(s.inner, exhausted(n[0], unix.ENOMEM, unix.BPF_MAP_CREATE, unix.BPF_PROG_LOAD, unix.BPF_LINK_CREATE, unix.BPF_RAW_TRACEPOINT_OPEN))
	case "busy": // busy=N [ PROGRAM... ] refuses links from the Nth on
		return runIntercepted(s.inner, exhausted(n[0], unix.EBUSY, unix.BPF_LINK_CREATE))
	case "older": // older=HELPER,MAPTYPE [ PROGRAM... ]; with 0,0 there is no bpf call at all
		return runIntercepted(s.inner, older(uint64(n[0]), uint64(n[1])))
	case "sleep": // sleep=MILLISECONDS
		time.Sleep(time.Duration(n[0]) * time.Millisecond)
	case "exit": // exit=STATUS
		os.Exit(int(n[0]))
	case "kill": // kill=SIGNAL, to itself
		return syscall.Kill(os.Getpid(), syscall.Signal(n[0]))
	default:
		return doKernelStep(s.name, n)
	}
	return nil
}

func unescape(text string) []byte { return []byte(strings.ReplaceAll(text, `\0`, "\x00")) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// publish writes an id to a file. It renames the file into place, so that a reader never sees it half written.
func publish(path string, id int) error {
	if err := os.WriteFile(path+".part", []byte(strconv.Itoa(id)), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".part", path)
}
