package elffile

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"strings"
	"testing"
)

func TestCompressedSection(t *testing.T) {
	text := bytes.Repeat([]byte("debugging information "), 10_000)
	var stored bytes.Buffer
	_ = binary.Write(&stored, binary.LittleEndian, elf.Chdr64{Type: uint32(elf.COMPRESS_ZLIB), Size: uint64(len(text))})
	deflater := zlib.NewWriter(&stored)
	_, _ = deflater.Write(text)
	_ = deflater.Close()

	for _, c := range []struct {
		name         string
		stored, size int
		problem      string
	}{
		{"whole", stored.Len(), len(text), ""},
		{"data cut short", stored.Len() / 2, len(text), "cannot be decompressed"},
		{"size too large", stored.Len(), len(text) + 1, "cannot be decompressed"},
		{"size impossible", stored.Len(), maxSectionSize, "is cut short"},
	} {
		t.Run(c.name, func(t *testing.T) {
			header := elf.SectionHeader{Name: ".debug_info", Flags: elf.SHF_COMPRESSED, FileSize: uint64(c.stored), Size: uint64(c.size)}
			got, err := (&File{data: stored.Bytes()}).Contents(&elf.Section{SectionHeader: header})
			if c.problem == "" && (err != nil || !bytes.Equal(got, text)) {
				t.Errorf("got %d bytes and the error %v, want the original %d", len(got), err, len(text))
			} else if c.problem != "" && (err == nil || !strings.Contains(err.Error(), c.problem)) {
				t.Errorf("got the error %v, want one with %q", err, c.problem)
			}
		})
	}
}
