package container

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/runtime/binary/locate"
)

// A host is the file system in which the runtimes keep their state. That is the one of process 1, which differs from
// gtr's own if gtr is in a container that shares the host's processes.
type host struct {
	view *locate.View
	// root is the path by which gtr reaches the host's root.
	root string
	// cgroups is the path by which it reaches the root of the version 2 cgroups, or "".
	cgroups string
}

// Root is the path of the host's root, for a process that may look into process 1.
const Root = "/proc/1/root"

// Mounts returns the places under a root at which the version 2 cgroups may be mounted.
func Mounts(root string) []string {
	return []string{root + "/sys/fs/cgroup", root + "/sys/fs/cgroup/unified"}
}

func openHost() *host {
	h := &host{view: locate.Own()}
	if view, err := locate.Under(Root); err == nil {
		h.view, h.root = view, Root
	}
	for _, mount := range append(Mounts(h.root), Mounts("")...) {
		if stat := new(unix.Statfs_t); unix.Statfs(mount, stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC {
			h.cgroups = mount
			break
		}
	}
	return h
}

func (h *host) close() { _ = h.view.Close() }

// isPopulated reports whether a cgroup, or one below it, has any task.
func (h *host) isPopulated(cgroup string) bool {
	events, _ := os.ReadFile(h.cgroups + cgroup + "/cgroup.events") // A cgroup that is gone has none.
	return strings.Contains(string(events), "populated 1")
}

// glob returns the host's paths that match any of some patterns.
func (h *host) glob(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		found, _ := filepath.Glob(h.root + pattern) // A malformed pattern matches nothing.
		for _, path := range found {
			paths = append(paths, strings.TrimPrefix(path, h.root))
		}
	}
	return paths
}

// read returns nil if a file cannot be read. A user can write the state of their own containers, so the file may be
// of any kind and size.
func (h *host) read(path string) []byte {
	const maxSize = 16 << 20
	file, err := h.view.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.LimitReader(file, maxSize))
	return data
}

// readJSON reports whether a file holds a whole value.
func readJSON[T any](h *host, path string) (value T, ok bool) {
	ok = json.Unmarshal(h.read(path), &value) == nil
	return value, ok
}
