package locate

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

func isNative(file *File) bool {
	return file.Arch != nil && file.Arch.Name == runtime.GOARCH
}

// Libraries returns the paths of the libraries that the view's Program will load when it
// starts. For a script, it returns the interpreter and the interpreter's libraries.
func (v *View) Libraries() []string {
	if v.Program == "" {
		return nil
	}
	handle, err := v.Open(v.Program)
	if err != nil {
		return nil
	}
	interpreter := interpreterOf(handle)
	_ = handle.Close()
	if interpreter == "" {
		return v.Needed(v.Program)
	}
	if !strings.Contains(interpreter, "/") {
		interpreter, _ = v.onPath(interpreter) // Find meets the same shortage, and reports it
	}
	return append([]string{interpreter}, v.Needed(interpreter)...)
}

// Needed returns the paths of the libraries that a program loads when it starts, found by the
// rules in ld.so(8). The dynamic linker itself comes last.
func (v *View) Needed(program string) (paths []string) {
	const maxLibraries = 4096
	type dependent struct {
		path  string
		rpath []string // inherited from the files that led to this one
	}
	cached, fromEnvironment := v.cachedLibraries(), filepath.SplitList(v.getenv("LD_LIBRARY_PATH"))
	seen := map[string]bool{}
	var interpreter string
	for queue := []dependent{{path: program}}; len(queue) > 0 && len(paths) < maxLibraries; queue = queue[1:] {
		file, err := v.findPath(queue[0].path)
		if err != nil {
			continue
		}
		linkage, origin := file.Linkage(), filepath.Dir(file.Path)
		_ = file.Close()
		if len(paths) == 0 {
			preloaded := strings.FieldsFunc(v.getenv("LD_PRELOAD"), func(r rune) bool { return r == ':' || r == ' ' })
			interpreter, linkage.Needed = linkage.Interpreter, append(preloaded, linkage.Needed...)
			seen[filepath.Base(interpreter)] = true
		}
		rpath := append(expand(linkage.RPath, origin), queue[0].rpath...)
		folders := slices.Concat(fromEnvironment, expand(linkage.RunPath, origin))
		if len(linkage.RunPath) == 0 {
			folders = slices.Concat(rpath, folders)
		}
		for _, name := range linkage.Needed {
			if seen[name] {
				continue
			}
			seen[name] = true
			if path := v.firstNative(candidates(name, folders, cached)); path != "" {
				paths, queue = append(paths, path), append(queue, dependent{path, rpath})
			}
		}
	}
	if interpreter != "" {
		paths = append(paths, interpreter)
	}
	return paths
}

func expand(folders []string, origin string) (expanded []string) {
	for _, folder := range folders {
		expanded = append(expanded, strings.NewReplacer("$ORIGIN", origin, "${ORIGIN}", origin).Replace(folder))
	}
	return expanded
}

func candidates(name string, folders, cached []string) (paths []string) {
	if strings.Contains(name, "/") {
		return []string{name}
	}
	for _, folder := range folders {
		paths = append(paths, filepath.Join(folder, name))
	}
	for _, path := range cached {
		if filepath.Base(path) == name {
			paths = append(paths, path)
		}
	}
	for _, folder := range usualFolders() {
		paths = append(paths, filepath.Join(folder, name))
	}
	return paths
}

func (v *View) firstNative(paths []string) string {
	for _, path := range paths {
		handle, err := v.Open(path)
		if err != nil {
			continue
		}
		if file, err := v.read(handle, path); err == nil {
			native := isNative(file)
			if _ = file.Close(); native {
				return path
			}
		}
	}
	return ""
}

func usualFolders() []string {
	triplet := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH] + "-linux-gnu"
	return []string{"/lib/" + triplet, "/usr/lib/" + triplet, "/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib"}
}

// installedLibraries returns the paths of all the libraries that the dynamic linker could
// find.
func (v *View) installedLibraries() (paths []string) {
	list := func(folders []string) (paths []string) {
		for _, folder := range folders {
			fd, err := v.handle(folder, 0)
			if err != nil {
				continue
			}
			entries, _ := os.ReadDir(pathOf(fd))
			_ = unix.Close(fd)
			for _, entry := range entries {
				if strings.Contains(entry.Name(), ".so") {
					paths = append(paths, filepath.Join(folder, entry.Name()))
				}
			}
		}
		return paths
	}
	return slices.Concat(list(filepath.SplitList(v.getenv("LD_LIBRARY_PATH"))), v.cachedLibraries(), list(usualFolders()))
}

func (v *View) cachedLibraries() []string {
	const maxCache = 16 << 20
	file, err := v.Open("/etc/ld.so.cache")
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.LimitReader(file, maxCache))
	return parseCache(data)
}

// parseCache returns the paths in glibc's ld.so.cache. The current format may come after a
// table in an older format, so its header is searched for.
func parseCache(data []byte) (paths []string) {
	const countAt, headerSize, entrySize, pathAt, capabilitiesAt = 20, 48, 24, 8, 16
	start := bytes.Index(data, []byte("glibc-ld.so.cache1.1"))
	if start < 0 || len(data)-start < headerSize {
		return nil
	}
	data = data[start:]
	entries := data[headerSize:]
	for range min(int(binary.LittleEndian.Uint32(data[countAt:])), len(entries)/entrySize) {
		// An entry with hardware capabilities is a build for particular processors, which this
		// one may not be.
		if offset := int(binary.LittleEndian.Uint32(entries[pathAt:])); offset < len(data) && binary.LittleEndian.Uint64(entries[capabilitiesAt:]) == 0 {
			path, _, _ := bytes.Cut(data[offset:min(len(data), offset+unix.PathMax)], []byte{0})
			paths = append(paths, string(path))
		}
		entries = entries[entrySize:]
	}
	return paths
}
