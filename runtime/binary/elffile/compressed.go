package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/klauspost/compress/zlib"
)

// maxDeflateRatio is the most bytes that one byte of deflated data can stand for.
const maxDeflateRatio = 1032

// decompress returns the contents of a compressed section that lies within the file.
//
// Distributions compress their debug files with zlib, and inflating those is the largest part of a
// start with user probes. debug/elf is slower at it, so it gets only the other formats.
func (e *File) decompress(section *elf.Section) ([]byte, error) {
	stored := bytes.NewReader(e.BytesAt(section.Offset, section.FileSize))
	var header elf.Chdr64
	if section.Flags&elf.SHF_COMPRESSED == 0 || binary.Read(stored, binary.LittleEndian, &header) != nil || elf.CompressionType(header.Type) != elf.COMPRESS_ZLIB {
		return section.Data()
	}
	// A damaged header must not make gtr allocate more than the section could hold.
	if section.Size > section.FileSize*maxDeflateRatio {
		return nil, fmt.Errorf("section %s is cut short", section.Name)
	}
	data := make([]byte, section.Size)
	inflated, err := zlib.NewReader(stored)
	if err == nil {
		_, err = io.ReadFull(inflated, data)
	}
	if err != nil {
		return nil, fmt.Errorf("section %s cannot be decompressed: %w", section.Name, err)
	}
	return data, nil
}
