package symbol

import (
	"bytes"
	"debug/dwarf"
	"fmt"
	"hash/crc32"
	"io"
	"path"

	"github.com/ulikunitz/xz"

	"gtr/runtime/internal/scan"
)

const debugRoot = "/usr/lib/debug"

// FindDebugFiles maps them now, for a caller whose Opener will not last.
func (b *Binary) FindDebugFiles() { _, _ = b.debugFile(), b.shared() }

// findSeparate returns the debug file, or else the symbol table that Fedora packs inside.
func (b *Binary) findSeparate() *ELF {
	if file := b.debugFile(); file != nil || b.HasDWARF() && b.section(".symtab") != nil {
		return file
	}
	return b.packedSymbols()
}

// findDebugFile looks where gdb does: by build ID, then by debug link.
func (b *Binary) findDebugFile() *ELF {
	if b.HasDWARF() && b.section(".symtab") != nil {
		return nil
	}
	id := b.BuildID()
	if file := b.openOther(byBuildID(id), func(other *ELF) bool { return bytes.Equal(other.BuildID(), id) }); file != nil {
		return file
	}
	link, _ := b.contents(b.section(".gnu_debuglink"))
	if name, _, ended := bytes.Cut(link, []byte{0}); ended {
		checksum := uint32(scan.At(link, uint64(len(name)+4)&^3).Fixed(4))
		dir, base := path.Dir(b.Path), path.Base(string(name))
		places := []string{path.Join(dir, base), path.Join(dir, ".debug", base), path.Join(debugRoot, dir, base)}
		return b.openOther(places, func(other *ELF) bool {
			// The link may have the file's own name, and so lead first to the file itself.
			hasMore := other.HasDWARF() && !b.HasDWARF() || other.section(".symtab") != nil && b.section(".symtab") == nil
			if id != nil {
				return bytes.Equal(other.BuildID(), id) && hasMore
			}
			return crc32.ChecksumIEEE(other.data) == checksum
		})
	}
	return nil
}

// sharedLink returns the name and build ID of the file that dwz made for a debug file and its kin, if it did.
func (e *ELF) sharedLink() (name string, id []byte, linked bool) {
	link, _ := e.contents(e.section(".gnu_debugaltlink"))
	text, id, linked := bytes.Cut(link, []byte{0})
	return string(text), id, linked
}

func (b *Binary) findShared() *ELF {
	debug := b.withDWARF()
	if debug == nil {
		return nil
	}
	name, id, linked := debug.sharedLink()
	if !linked {
		return nil
	}
	places := append(byBuildID(id), name, path.Join(path.Dir(debug.Path), name), path.Join(debugRoot, ".dwz", path.Base(name)))
	return b.openOther(places, func(other *ELF) bool { return bytes.Equal(other.BuildID(), id) })
}

// openShared returns nil if dwz has moved nothing out of the debug file.
func (b *Binary) openShared(debug *ELF, base dwarf.Offset) (*dwarfFile, error) {
	switch name, _, linked := debug.sharedLink(); {
	case !linked:
		return nil, nil
	case b.shared() == nil:
		return nil, fmt.Errorf("a part of it is in %q, which is missing", name)
	}
	return openDWARF(b.shared(), placement{}, base)
}

func byBuildID(id []byte) []string {
	if len(id) < 2 {
		return nil
	}
	return []string{fmt.Sprintf("%s/.build-id/%x/%x.debug", debugRoot, id[:1], id[1:])}
}

// openOther returns the first of some files that fits, or nil.
func (b *Binary) openOther(paths []string, fits func(*ELF) bool) *ELF {
	if b.open == nil {
		return nil
	}
	for _, name := range paths {
		file, err := b.open(name)
		if err != nil {
			continue
		}
		other, err := mapELF(file, name)
		if _ = file.Close(); err != nil {
			continue
		}
		if other.file.Machine == b.file.Machine && fits(other) {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.others = append(b.others, other)
			return other
		}
		_ = other.Close()
	}
	return nil
}

func (b *Binary) packedSymbols() *ELF {
	const maxUnpacked = 256 << 20
	packed, _ := b.contents(b.section(".gnu_debugdata"))
	reader, err := xz.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(reader, maxUnpacked))
	if err != nil {
		return nil
	}
	file, _ := parseELF(data, b.Path)
	return file
}
