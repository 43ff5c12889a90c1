package symbol

import (
	"bytes"
	"debug/dwarf"
	"fmt"
	"hash/crc32"
	"io"
	"path"

	"github.com/ulikunitz/xz"

	"gtr/runtime/scan"
)

const debugRoot = "/usr/lib/debug"

// findSeparate looks for the file's debug file where gdb does: by build ID, then
// by debug link. The last resort is the symbol table that Fedora packs inside.
func (b *Binary) findSeparate() *ELF {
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
		file := b.openOther(places, func(other *ELF) bool {
			// The link may have the file's own name, and so lead first to the file itself.
			hasMore := other.HasDWARF() && !b.HasDWARF() || other.section(".symtab") != nil && b.section(".symtab") == nil
			if id != nil {
				return bytes.Equal(other.BuildID(), id) && hasMore
			}
			return crc32.ChecksumIEEE(other.data) == checksum
		})
		if file != nil {
			return file
		}
	}
	return b.packedSymbols()
}

// openShared opens the file that dwz made for a debug file and its kin, if it did.
func (b *Binary) openShared(debug *ELF, base dwarf.Offset) (*dwarfFile, error) {
	link, _ := debug.contents(debug.section(".gnu_debugaltlink"))
	text, id, linked := bytes.Cut(link, []byte{0})
	if !linked {
		return nil, nil
	}
	name := string(text)
	places := append(byBuildID(id), name, path.Join(path.Dir(debug.Path), name), path.Join(debugRoot, ".dwz", path.Base(name)))
	file := b.openOther(places, func(other *ELF) bool { return bytes.Equal(other.BuildID(), id) })
	if file == nil {
		return nil, fmt.Errorf("a part of it is in %q, which is missing", name)
	}
	return openDWARF(file, placement{}, base)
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
