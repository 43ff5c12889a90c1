package kernel

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cilium/ebpf/btf"

	"gtr/dsl/diag"
	"gtr/runtime/binary/debugfile"
	"gtr/runtime/binary/debuginfo"
	"gtr/runtime/binary/debuginfod"
	"gtr/runtime/binary/elffile"
	"gtr/runtime/binary/kallsyms"
	"gtr/runtime/internal/shortage"
)

// A DebugFile is the DWARF of the kernel proper, or of a loaded module.
type DebugFile struct {
	*debuginfo.Debug
	Module string
}

// DebugFiles returns the DWARF files that match the running kernel and its modules, the
// kernel's first. Finding none is not an error. It fails if the file given as Options.Vmlinux
// cannot be used, or if something that it needs cannot be read.
func (k *Kernel) DebugFiles() ([]DebugFile, error) {
	return (*k.debugFiles.Load())()
}

func (k *Kernel) forgetDebugFiles() { k.debugFiles.Store(new(sync.OnceValues(k.findDebugFiles))) }

// FetchDebugFiles waits for the DWARF of some modules that is not on this machine, and reports whether any has
// arrived. The module "" is the kernel proper.
func (k *Kernel) FetchDebugFiles(servers *debuginfod.Client, modules []string) (arrived bool) {
	if servers == nil {
		return false
	}
	files, _ := k.DebugFiles()
	var requests []*debuginfod.Request
	for _, module := range modules {
		if !slices.ContainsFunc(files, func(file DebugFile) bool { return file.Module == module }) {
			id, _ := runningBuildID(module)
			requests = append(requests, servers.Request(id, cmp.Or(module, "the kernel")))
		}
	}
	for _, request := range requests {
		request.Wait()
		arrived = arrived || request.Arrived()
	}
	if arrived {
		k.forgetDebugFiles()
	}
	return arrived
}

// NoDWARF returns the error for a feature that needs the kernel's DWARF when none was found.
func NoDWARF(what string) error {
	return &diag.MachineError{
		Problem: what + " needs the kernel's DWARF, and none for this build is in the usual debug folders",
		Remedy:  "install the kernel's debug package (on Debian, linux-image-" + Release() + "-dbg), give --vmlinux FILE, or name a server in DEBUGINFOD_URLS",
	}
}

// vmlinuxPlaces returns the paths at which Debian, Fedora, SUSE and a local kernel build put
// vmlinux.
func vmlinuxPlaces() []string {
	modules := "/lib/modules/" + Release()
	return []string{
		debugfile.Root + "/boot/vmlinux-" + Release(), debugfile.Root + modules + "/vmlinux",
		debugfile.Root + "/boot/vmlinux-" + Release() + ".debug", debugfile.Root + "/usr" + modules + "/vmlinux.debug",
		"/boot/vmlinux-" + Release(), modules + "/build/vmlinux", modules + "/vmlinux",
	}
}

func (k *Kernel) findDebugFiles() (files []DebugFile, _ error) {
	image, err := k.openVmlinux()
	// The file of a module may have been fetched without the kernel's.
	if err != nil || image == nil && !debuginfod.IsEnabled() {
		return nil, err
	}
	modules, err := readModules()
	images, paths := map[string]*elffile.File{}, map[string][]string{}
	if image != nil {
		images[""], paths = image, moduleFiles(filepath.Dir(image.Path))
	}
	for i := 0; i < len(modules) && err == nil; i++ {
		if image, err = firstUsable(paths[modules[i]], modules[i]); image != nil {
			images[modules[i]] = image
		}
	}
	if k.mapped = slices.AppendSeq(k.mapped, maps.Values(images)); err != nil || len(images) == 0 {
		return nil, err
	}
	table, err := k.Kallsyms()
	switch {
	case err == nil && table.Hidden() && k.options.Vmlinux != "":
		return nil, HiddenAddresses()
	case err != nil || table.Hidden():
		return nil, err
	}
	for _, module := range append([]string{""}, modules...) {
		if images[module] != nil {
			files = append(files, k.debugFile(images[module], module, table))
		}
	}
	return files, nil
}

func (k *Kernel) openVmlinux() (*elffile.File, error) {
	if k.options.Vmlinux == "" {
		return firstUsable(vmlinuxPlaces(), "")
	}
	id, err := runningBuildID("")
	if err != nil {
		return nil, err
	}
	image, err := openUsable(k.options.Vmlinux, id)
	if err != nil {
		return nil, &diag.MachineError{
			Problem: fmt.Sprintf("--vmlinux %s: %v", k.options.Vmlinux, err),
			Remedy:  "give the uncompressed vmlinux from the debug package of " + Release(),
		}
	}
	return image, nil
}

// runningBuildID returns the build ID of a module, or for "" that of the kernel. It is nil if there is none.
func runningBuildID(module string) ([]byte, error) {
	notesFile := "/sys/kernel/notes"
	if module != "" {
		notesFile = "/sys/module/" + module + "/notes/.note.gnu.build-id"
	}
	notes, err := readOptional(notesFile)
	return elffile.BuildID([]byte(notes)), err
}

// firstUsable returns the first file that has DWARF for the running build, or nil. After the
// given paths it tries the place where debug packages link files by their build IDs, and the fetched files.
func firstUsable(paths []string, module string) (*elffile.File, error) {
	id, err := runningBuildID(module)
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Concat(paths, debugfile.ByBuildID(id)) {
		if file, err := openUsable(path, id); err == nil {
			return file, nil
		} else if shortage.Is(err) {
			return nil, Shortage("read "+path, err, "")
		}
	}
	file := debuginfod.Open(id)
	if file != nil && !file.HasDWARF() {
		return nil, file.Close()
	}
	return file, nil
}

// openUsable opens a file if it has DWARF and the running build ID. The addresses of any other
// build would put probes in the wrong places.
func openUsable(path string, runningID []byte) (*elffile.File, error) {
	file, err := elffile.Open(path)
	switch {
	case err != nil:
		return nil, err
	case !file.HasDWARF():
		err = errors.New("it has no DWARF")
	case runningID != nil && !bytes.Equal(file.BuildID(), runningID):
		err = fmt.Errorf("it is not the running kernel: its build ID is %x, not %x", file.BuildID(), runningID)
	default:
		return file, nil
	}
	return nil, errors.Join(err, file.Close())
}

// moduleFiles lists, by module name, the files that may belong to the vmlinux in a folder.
// They are in the same debug package, wherever that was unpacked, or in the same build tree.
func moduleFiles(dir string) map[string][]string {
	files := map[string][]string{}
	add := func(path string) {
		name, _, _ := strings.Cut(filepath.Base(path), ".")
		files[ModuleName(name)] = append(files[ModuleName(name)], path)
	}
	modules := "/lib/modules/" + Release()
	for _, root := range slices.Compact([]string{filepath.Join(dir, "..", modules), debugfile.Root + modules, debugfile.Root + "/usr" + modules}) {
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
			if strings.HasSuffix(strings.TrimSuffix(path, ".debug"), ".ko") {
				add(path)
			}
			return nil
		})
	}
	built, _ := os.ReadFile(filepath.Join(dir, "modules.order"))
	for path := range strings.FieldsSeq(string(built)) {
		add(filepath.Join(dir, strings.TrimSuffix(path, filepath.Ext(path))+".ko"))
	}
	return files
}

func (k *Kernel) debugFile(file *elffile.File, module string, table *kallsyms.Table) DebugFile {
	return DebugFile{Module: module, Debug: debuginfo.New(file, debuginfo.Options{
		Arch: k.target.Arch,
		Layout: func(name string) (uint64, bool) {
			named := slices.DeleteFunc(table.Named(name), func(s kallsyms.Symbol) bool { return s.Module != module })
			if len(named) != 1 {
				return 0, false
			}
			return named[0].Address, true
		},
		Known: func(name string) []btf.Type {
			own, _ := k.TypesIn(module, name)
			shared, _ := k.TypesIn("", name)
			return append(own, shared...)
		},
	})}
}
