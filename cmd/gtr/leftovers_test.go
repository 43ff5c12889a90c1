package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// A leakCheck finds what one run of gtr has left behind. Other tests use the same kernel, so it cannot simply list
// all BPF objects. It polls the run's processes, and records the ids of the objects that they hold.
type leakCheck struct {
	folder string
	before []string // the result of listed before the run

	mutex   sync.Mutex
	objects map[bpfObject]bool
}

type bpfObject struct {
	kind string // "prog", "map" or "link"
	id   uint32
}

func newLeakCheck(folder string) *leakCheck {
	t := &leakCheck{folder: folder, objects: map[bpfObject]bool{}}
	t.before = t.listed()
	return t
}

func (t *leakCheck) watch(pid int, ended <-chan struct{}) {
	for pause := 2 * time.Millisecond; ; pause = min(pause+pause/4, time.Second) {
		select {
		case <-ended:
			return
		case <-time.After(pause):
			t.note(pid)
		}
	}
}

var idLine = regexp.MustCompile(`(?m)^(prog|map|link)_id:\s*(\d+)`)

// note records the BPF objects that a process and its descendants hold now.
func (t *leakCheck) note(pid int) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", pid))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		for _, match := range idLine.FindAllStringSubmatch(string(text), -1) {
			id, _ := strconv.ParseUint(match[2], 10, 32)
			t.mutex.Lock()
			t.objects[bpfObject{match[1], uint32(id)}] = true
			t.mutex.Unlock()
		}
	}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(word)
			t.note(child)
		}
	}
}

func (t *leakCheck) remaining() (all []string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for object := range t.objects {
		if object.exists() {
			all = append(all, fmt.Sprintf("%s %d remains", object.kind, object.id))
		}
	}
	for _, line := range t.listed() {
		if !slices.Contains(t.before, line) {
			all = append(all, line)
		}
	}
	return all
}

// listed returns the mounts, probe events and unfinished files that might be gtr's.
func (t *leakCheck) listed() (all []string) {
	add := func(kind, text, pattern string) {
		for _, line := range regexp.MustCompile(`(?m)^.*(`+pattern+`).*$`).FindAllString(text, -1) {
			all = append(all, kind+": "+line)
		}
	}
	mounts, _ := os.ReadFile("/proc/self/mounts")
	add("mount", string(mounts), ` (tracefs|debugfs|bpf) |`+regexp.QuoteMeta(t.folder))
	events, err := probeEvents()
	if err != nil {
		return []string{fmt.Sprint("cannot list the probe events at ", time.Now(), ": ", err)}
	}
	add("probe event", events, `gtr|ebpf_|/proc/self/fd|`+regexp.QuoteMeta(t.folder))
	files, _ := filepath.Glob(filepath.Join(t.folder, ".gtr-*"))
	add("file", strings.Join(files, "\n"), `gtr`)
	return all
}

// probeEvents returns the kernel's dynamic probe events. It reads tracefs through a detached mount, which does not
// appear in the mount table that the tests compare.
func probeEvents() (string, error) {
	context, err := unix.Fsopen("tracefs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return "", err
	}
	defer func() { _ = unix.Close(context) }()
	if err := unix.FsconfigCreate(context); err != nil {
		return "", err
	}
	mount, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_RDONLY)
	if err != nil {
		return "", err
	}
	defer func() { _ = unix.Close(mount) }()
	file, err := os.Open(fmt.Sprintf("/proc/self/fd/%d/dynamic_events", mount))
	if errors.Is(err, unix.EPERM) { // The kernel is in lockdown, so no events can be created either.
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(file)
	return string(text), err
}

// exists reports whether the object is still in the kernel. It avoids opening a program or a map, since a
// descriptor would keep that alive.
func (o bpfObject) exists() bool {
	switch o.kind {
	case "prog":
		return isNext(ebpf.ProgramGetNextID, o.id)
	case "map":
		return isNext(ebpf.MapGetNextID, o.id)
	}
	opened, err := link.NewFromID(link.ID(o.id))
	if err == nil {
		_ = opened.Close()
	}
	return !errors.Is(err, os.ErrNotExist)
}

func isNext[ID ~uint32](after func(ID) (ID, error), id uint32) bool {
	next, err := after(ID(id - 1))
	return !errors.Is(err, os.ErrNotExist) && (err != nil || uint32(next) == id)
}
