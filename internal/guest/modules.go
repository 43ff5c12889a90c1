package guest

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A module is a kernel module, uncompressed.
type module struct {
	path  string // where the file goes in the guest
	image []byte
}

// withDependencies returns the named modules and all that they depend on, in the order in which they must be
// loaded. It leaves out those that are built into the kernel.
func (img image) withDependencies(names []string) ([]module, error) {
	files, err := img.moduleFiles()
	if err != nil {
		return nil, err
	}
	var ordered []module
	seen := map[string]bool{}
	var add func(name string) error
	add = func(name string) error {
		file, known := files[moduleName(name)]
		if !known {
			return fmt.Errorf("kernel %s has no module %q", img.release, name)
		}
		if file == "" || seen[file] {
			return nil
		}
		seen[file] = true
		m, needs, err := img.readModule(file)
		if err != nil {
			return err
		}
		for _, need := range needs {
			if err := add(need); err != nil {
				return err
			}
		}
		ordered = append(ordered, m)
		return nil
	}
	for _, name := range names {
		if err := add(name); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}

// moduleFiles maps each module's name to its file, or to "" if the module is built in.
func (img image) moduleFiles() (map[string]string, error) {
	builtIn, err := os.ReadFile(filepath.Join(img.modules, "modules.builtin"))
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for path := range strings.FieldsSeq(string(builtIn)) {
		files[moduleName(path)] = ""
	}
	return files, filepath.WalkDir(img.modules, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(strings.TrimSuffix(path, ".xz"), ".ko") {
			files[moduleName(path)] = path
		}
		return err
	})
}

func moduleName(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	return strings.ReplaceAll(name, "-", "_")
}

func (img image) readModule(file string) (m module, needs []string, err error) {
	plain, compressed := strings.CutSuffix(file, ".xz")
	m.path = filepath.Join("/lib/modules", img.release, strings.TrimPrefix(plain, img.modules))
	if compressed {
		m.image, err = exec.Command("xz", "-dc", file).Output()
	} else {
		m.image, err = os.ReadFile(file)
	}
	if err != nil {
		return m, nil, fmt.Errorf("reading %s: %w", file, err)
	}
	object, err := elf.NewFile(bytes.NewReader(m.image))
	if err != nil || object.Section(".modinfo") == nil {
		return m, nil, fmt.Errorf("%s is not a kernel module", file)
	}
	info, err := object.Section(".modinfo").Data()
	for entry := range strings.SplitSeq(string(info), "\x00") {
		if list, ok := strings.CutPrefix(entry, "depends="); ok && list != "" {
			needs = strings.Split(list, ",")
		}
	}
	return m, needs, err
}
