package locate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gtr/runtime/internal/shortage"
)

// A NotFoundError says that no file has a name.
type NotFoundError struct {
	Name string
	// Known has the names that do exist, from which to suggest one.
	Known []string
}

func (e *NotFoundError) Error() string {
	if strings.Contains(e.Name, "/") {
		return "there is no file " + e.Name
	}
	return "there is no program or library named " + e.Name
}

// Find opens the file that a site names. The name is a path, a program on PATH, or a library
// such as libc. A bare name is looked up first among the files that the target has mapped or
// will load, then on PATH, then among the installed libraries, and last in the current folder.
func (v *View) Find(name string) (*File, error) {
	if strings.Contains(name, "/") {
		return v.findPath(name)
	}
	missing := &NotFoundError{Name: name}
	isNamed := func(path string) bool {
		missing.Known = append(missing.Known, stem(path))
		return hasName(filepath.Base(path), name)
	}
	mappings, err := v.readMappings()
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", name, err)
	}
	for _, m := range mappings {
		if isNamed(m.Path) {
			return v.OpenMapped(m)
		}
	}
	if v.Program != "" && filepath.Base(v.Program) == name {
		return v.findPath(v.Program)
	}
	if libraries := v.Libraries(); slices.ContainsFunc(libraries, isNamed) {
		return v.findPath(libraries[slices.IndexFunc(libraries, isNamed)])
	}
	if path, err := v.onPath(name); err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", name, err)
	} else if path != "" {
		return v.findPath(path)
	}
	for _, path := range v.installedLibraries() {
		if !isNamed(path) {
			continue
		}
		// Some files with a library's name are linker scripts, or are built for another
		// processor.
		if file, err := v.findPath(path); err == nil && isNative(file) {
			return file, nil
		} else if err == nil {
			_ = file.Close()
		} else if shortage.Is(err) {
			return nil, err
		}
	}
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
		return v.findPath(name)
	}
	return nil, missing
}

// stem returns a library's name without its version: libc for /lib/libc.so.6.
func stem(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".so")
	return name
}

// hasName reports whether a file's base name is what people mean by a short name. musl's C
// library is its dynamic linker, so libc also matches that.
func hasName(base, name string) bool {
	rest, found := strings.CutPrefix(base, name)
	switch isLibrary := strings.Contains(base, ".so"); {
	case !found:
		return name == "libc" && strings.HasPrefix(base, "ld-musl-")
	case rest == "" || !isLibrary:
		return rest == ""
	}
	// The name may be followed by a version: libc.so.6, libc-2.31.so and libpython3.11.so.1.0
	// match, but libc-client.so is not libc.
	return strings.HasPrefix(rest, ".so") || len(rest) > 1 && (rest[0] == '-' || rest[0] == '.') && '0' <= rest[1] && rest[1] <= '9'
}

// onPath returns the first executable file of a name on the process's PATH or on gtr's, or "".
// It fails only if descriptors or memory have run out.
func (v *View) onPath(name string) (string, error) {
	for _, dir := range filepath.SplitList(v.getenv("PATH") + ":" + os.Getenv("PATH")) {
		file, err := v.Open(filepath.Join(dir, name))
		if shortage.Is(err) {
			return "", err
		} else if err != nil {
			continue
		}
		info, err := file.Stat()
		if _ = file.Close(); err == nil && info.Mode()&0o111 != 0 {
			return filepath.Join(dir, name), nil
		}
	}
	return "", nil
}

// findPath opens a path in the view. If the process has mapped the file at that path, it opens
// the mapped one, which the path may no longer lead to. A relative path is tried from gtr's
// working folder and then from the process's.
func (v *View) findPath(name string) (*File, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	if v.root != nil && strings.HasPrefix(path, "/proc/") {
		return Own().findPath(path)
	}
	paths := []string{path}
	if cwd, err := os.Readlink(v.proc + "/cwd"); err == nil && v.root != nil && !filepath.IsAbs(name) {
		paths = append(paths, filepath.Join(cwd, name))
	}
	mappings, err := v.readMappings()
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", name, err)
	}
	for _, path := range paths {
		canonical := v.canonical(path)
		if i := slices.IndexFunc(mappings, func(m Mapping) bool { return m.Path == canonical }); i >= 0 {
			return v.OpenMapped(mappings[i])
		}
		handle, err := v.Open(path)
		switch {
		case err == nil:
			return v.read(handle, canonical)
		case !errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("cannot use %s: %w", name, err)
		}
	}
	// A container's file may also be named by its path on the host.
	if v.root != nil {
		return Own().findPath(name)
	}
	missing := &NotFoundError{Name: name}
	dir, _ := filepath.Split(name)
	neighbours, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range neighbours {
		missing.Known = append(missing.Known, dir+entry.Name())
	}
	return nil, missing
}
