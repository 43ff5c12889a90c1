// Package debugfile finds the files that hold the symbols and DWARF of a stripped program: its
// separate debug file, the file that dwz shares among several of those, the files of split
// DWARF, and the symbol table that may be compressed inside the program.
//
// It looks in the same places as gdb, and accepts a file only if its build ID or checksum
// matches. It may import elffile, debuginfod and the internal helpers.
package debugfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"sync"
	"sync/atomic"

	"github.com/ulikunitz/xz"

	"gtr/runtime/binary/debuginfod"
	"gtr/runtime/binary/elffile"
	"gtr/runtime/internal/scan"
)

// Root is the folder under which debug packages install their files.
const Root = "/usr/lib/debug"

// An Opener opens a regular file as a traced process would find it.
type Opener func(path string) (*os.File, error)

// A Finder finds the debug files of one program or library, each on first use, and keeps them
// mapped. It is safe for concurrent use.
type Finder struct {
	program *elffile.File
	open    Opener

	debugFile, symbols, shared func() *elffile.File
	request                    atomic.Pointer[debuginfod.Request]

	mu     sync.Mutex
	opened []*elffile.File
}

// NewFinder returns the finder for a program. If open is nil, it uses no other file.
func NewFinder(program *elffile.File, open Opener) *Finder {
	f := &Finder{program: program, open: open}
	f.debugFile, f.symbols, f.shared = Once(f, f.findDebugFile), Once(f, f.findSymbols), Once(f, f.findShared)
	return f
}

// Preload opens every file that may be needed later.
func (f *Finder) Preload() { _, _ = f.debugFile(), f.shared() }

// Close unmaps the files that were found.
func (f *Finder) Close() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range f.opened {
		err = errors.Join(err, file.Close())
	}
	return err
}

// DWARF returns the file that has the program's DWARF: the program itself, its debug file, or nil.
func (f *Finder) DWARF() *elffile.File {
	if f.program.HasDWARF() {
		return f.program
	}
	if file := f.debugFile(); file != nil && file.HasDWARF() {
		return file
	}
	return nil
}

// Symbols returns the debug file or, failing that, the compressed symbol table that Fedora packs
// into its programs (MiniDebugInfo). It returns nil if there is neither, or none is needed.
func (f *Finder) Symbols() *elffile.File { return f.symbols() }

// Shared returns the file that dwz moved the common parts of the DWARF to, or nil.
func (f *Finder) Shared() *elffile.File { return f.shared() }

// Package returns the .dwp file, or nil. It has no build ID, so the caller checks each of its units.
func (f *Finder) Package() *elffile.File {
	places := []string{f.program.Path + ".dwp", f.DWARF().Path + ".dwp", path.Join(Root, f.program.Path+".dwp")}
	return f.openFirst(places, func(other *elffile.File) bool { return other.SectionNamed(".debug_cu_index") != nil })
}

// SplitUnit returns the first .dwo file that fits, or nil. It looks where the compiler wrote the
// file, and then beside the program, in case both have been moved.
func (f *Finder) SplitUnit(folder, name string, fits func(*elffile.File) bool) *elffile.File {
	beside := path.Dir(f.program.Path)
	if path.IsAbs(name) {
		folder = "/"
	} else if !path.IsAbs(folder) {
		folder = path.Join(beside, folder)
	}
	return f.openFirst([]string{path.Join(folder, name), path.Join(beside, name), path.Join(beside, path.Base(name))}, fits)
}

func (f *Finder) isComplete() bool { return f.program.HasDWARF() && f.program.HasSymtab() }

func (f *Finder) findSymbols() *elffile.File {
	if file := f.debugFile(); file != nil || f.isComplete() {
		return file
	}
	return f.packedSymbols()
}

func (f *Finder) findDebugFile() *elffile.File {
	if f.isComplete() {
		return nil
	}
	installed := f.findInstalled()
	if installed != nil && installed.HasDWARF() {
		return installed
	}
	return cmp.Or(f.openFetched(f.program.BuildID()), installed)
}

// findInstalled looks where gdb does: first by build ID, and then by the name in .gnu_debuglink.
func (f *Finder) findInstalled() *elffile.File {
	program, id := f.program, f.program.BuildID()
	if file := f.openFirst(ByBuildID(id), func(other *elffile.File) bool { return bytes.Equal(other.BuildID(), id) }); file != nil {
		return file
	}
	link, _ := program.Contents(program.SectionNamed(".gnu_debuglink"))
	name, _, ended := bytes.Cut(link, []byte{0})
	if !ended {
		return nil
	}
	checksum := uint32(scan.At(link, uint64(len(name)+4)&^3).Fixed(4))
	dir, base := path.Dir(program.Path), path.Base(string(name))
	places := []string{path.Join(dir, base), path.Join(dir, ".debug", base), path.Join(Root, dir, base)}
	return f.openFirst(places, func(other *elffile.File) bool {
		if id == nil {
			return other.Checksum() == checksum
		}
		// The link may have the program's own name, and so lead first to the program itself.
		hasMore := other.HasDWARF() && !program.HasDWARF() || other.HasSymtab() && !program.HasSymtab()
		return bytes.Equal(other.BuildID(), id) && hasMore
	})
}

func (f *Finder) findShared() *elffile.File {
	debug := f.DWARF()
	if debug == nil {
		return nil
	}
	name, id, linked := debug.SharedLink()
	if !linked {
		return nil
	}
	places := append(ByBuildID(id), name, path.Join(path.Dir(debug.Path), name), path.Join(Root, ".dwz", path.Base(name)))
	if file := f.openFirst(places, func(other *elffile.File) bool { return bytes.Equal(other.BuildID(), id) }); file != nil {
		return file
	}
	return f.openFetched(id)
}

// ByBuildID returns the paths at which debug packages install the file with a build ID.
func ByBuildID(id []byte) []string {
	if len(id) < 2 {
		return nil
	}
	return []string{fmt.Sprintf("%s/.build-id/%x/%x.debug", Root, id[:1], id[1:])}
}

// openFirst returns the first of some files that is for the program's processor and that fits
// accepts, or nil.
func (f *Finder) openFirst(paths []string, fits func(*elffile.File) bool) *elffile.File {
	if f.open == nil {
		return nil
	}
	for _, name := range paths {
		file, err := f.open(name)
		if err != nil {
			continue
		}
		other, err := elffile.Map(file, name)
		if _ = file.Close(); err != nil {
			continue
		}
		if other.Headers.Machine == f.program.Headers.Machine && fits(other) {
			return f.keep(other)
		}
		_ = other.Close()
	}
	return nil
}

// keep takes ownership of a file, which may be nil, and returns it.
func (f *Finder) keep(file *elffile.File) *elffile.File {
	if file != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.opened = append(f.opened, file)
	}
	return file
}

func (f *Finder) packedSymbols() *elffile.File {
	const maxUnpacked = 256 << 20
	packed, _ := f.program.Contents(f.program.SectionNamed(".gnu_debugdata"))
	reader, err := xz.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(reader, maxUnpacked))
	if err != nil {
		return nil
	}
	file, _ := elffile.Parse(data, f.program.Path)
	return file
}
