package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/rogpeppe/go-internal/testscript"
)

// bpfObjects has the kernel's ids, by "prog", "map" and "link".
type bpfObjects map[string][]uint32

type objectsKey struct{}

func rememberBPF(ts *testscript.TestScript, _ []string) {
	objects := *ts.Value(objectsKey{}).(*bpfObjects)
	idLine := regexp.MustCompile(`(?m)^(prog|map|link)_id:\s*(\d+)`)
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", lastInBackground(ts).Pid))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		for _, match := range idLine.FindAllStringSubmatch(string(text), -1) {
			id, _ := strconv.ParseUint(match[2], 10, 32)
			objects[match[1]] = append(objects[match[1]], uint32(id))
		}
	}
	if len(objects) != 3 {
		ts.Fatalf("want programs, maps and links; the process has %v", objects)
	}
	for kind, ids := range objects {
		if !bpfExists(ts, kind, ids[0]) {
			ts.Fatalf("the kernel does not list %s %d", kind, ids[0])
		}
	}
}

// awaitBPFReleased waits, since the kernel frees objects after a grace period.
func awaitBPFReleased(ts *testscript.TestScript, _ []string) {
	objects := *ts.Value(objectsKey{}).(*bpfObjects)
	if len(objects) == 0 {
		ts.Fatalf("remember-bpf must come first")
	}
	for kind, ids := range objects {
		for _, id := range ids {
			eventually(ts, fmt.Sprintf("the end of %s %d", kind, id), func() bool { return !bpfExists(ts, kind, id) })
		}
	}
	clear(objects)
}

// bpfExists does not open the object, which would keep it alive.
func bpfExists(ts *testscript.TestScript, kind string, id uint32) bool {
	var next uint32
	var err error
	switch kind {
	case "prog":
		next, err = nextID(ebpf.ProgramGetNextID, id)
	case "map":
		next, err = nextID(ebpf.MapGetNextID, id)
	default:
		var opened link.Link
		if opened, err = link.NewFromID(link.ID(id)); err == nil {
			next, err = id, opened.Close()
		}
	}
	if !errors.Is(err, os.ErrNotExist) {
		ts.Check(err)
	}
	return next == id
}

func nextID[ID ~uint32](after func(ID) (ID, error), id uint32) (uint32, error) {
	next, err := after(ID(id - 1))
	return uint32(next), err
}
